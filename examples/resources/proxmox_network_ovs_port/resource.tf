resource "proxmox_network_ovs_port" "storage" {
  node_name = "pve2"
  name      = "storage"
  bridge    = proxmox_network_ovs_bridge.trunk.name
  vlan      = 20
  address   = "198.51.100.2/24"
}
