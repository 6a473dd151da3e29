resource "proxmox_node_config" "pve1" {
  node_name   = "pve1"
  description = "Rack 4, slot 12"
}
