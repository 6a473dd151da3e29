resource "proxmox_virtual_environment_network_linux_bridge" "guests" {
  node_name = "pve1"
  name      = "vmbr1"
  comment   = "Guests"

  ports      = ["eno1"]
  vlan_aware = true
  address    = "192.0.2.1/24"
}
