# This name gives the parent and the tag.
resource "proxmox_virtual_environment_network_linux_vlan" "storage" {
  node_name = "pve1"
  name      = "bond0.20"
  address   = "198.51.100.1/24"
}

# Any other name needs both.
resource "proxmox_virtual_environment_network_linux_vlan" "backup" {
  node_name = "pve1"
  name      = "backup"
  interface = "bond0"
  vlan      = 30
}
