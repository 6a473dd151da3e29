resource "proxmox_network_ovs_bridge" "trunk" {
  node_name = "pve2"
  name      = "vmbr2"
  mtu       = 9000
}
