data "proxmox_sdn_zone_evpn" "example" {
  id = "routed"
}

output "sdn_zone_evpn_controller" {
  value = data.proxmox_sdn_zone_evpn.example.controller
}
