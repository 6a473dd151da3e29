resource "proxmox_sdn_zone_evpn" "routed" {
  id         = "routed"
  controller = proxmox_sdn_controller_evpn.evpn.id
  vrf_vxlan  = 4000
}
