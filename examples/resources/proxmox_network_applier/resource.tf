# A destroy reaches this one last, when the deletions are staged.
resource "proxmox_network_applier" "after_destroy" {
  node_name = "pve2"
  on_create = false
}

resource "proxmox_network_linux_bridge" "lab" {
  count      = 3
  depends_on = [proxmox_network_applier.after_destroy]

  node_name = "pve2"
  name      = "vmbr${100 + count.index}"
  reload    = false
}

# One reload whenever a bridge comes, changes or goes.
resource "proxmox_network_applier" "after_changes" {
  node_name  = "pve2"
  on_destroy = false
  triggers   = { bridges = sha1(jsonencode(proxmox_network_linux_bridge.lab)) }
}
