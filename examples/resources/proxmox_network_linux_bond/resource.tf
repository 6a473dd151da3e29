resource "proxmox_network_linux_bond" "uplink" {
  node_name = "pve1"
  name      = "bond1"

  slaves                = ["eno3", "eno4"]
  bond_mode             = "802.3ad"
  bond_xmit_hash_policy = "layer3+4"
}
