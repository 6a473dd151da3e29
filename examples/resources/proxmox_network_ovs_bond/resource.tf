resource "proxmox_network_ovs_bond" "uplink" {
  node_name = "pve2"
  name      = "bond2"
  bridge    = proxmox_network_ovs_bridge.trunk.name
  slaves    = ["eno3", "eno4"]
  bond_mode = "lacp-balance-tcp"
}
