resource "proxmox_harule" "front" {
  rule      = "front"
  type      = "node-affinity"
  resources = [proxmox_haresource.database.resource_id]
  nodes     = { pve1 = 2, pve2 = 1 }
}
