resource "proxmox_sdn_controller_bgp" "pve1" {
  id        = "bgppve1"
  node_name = "pve1"
  asn       = 65001
  peers     = ["192.0.2.254"]
  ebgp      = true
}
