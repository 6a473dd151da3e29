resource "proxmox_node_disk_lvmthin" "fast" {
  node_name = "pve1"
  name      = "fast"
  device    = "/dev/sde"
}
