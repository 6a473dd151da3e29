data "proxmox_sdn_controller_evpn" "example" {
  id = "evpn"
}

output "sdn_controller_evpn_asn" {
  value = data.proxmox_sdn_controller_evpn.example.asn
}
