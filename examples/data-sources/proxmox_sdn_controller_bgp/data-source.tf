data "proxmox_sdn_controller_bgp" "example" {
  id = "bgppve1"
}

output "sdn_controller_bgp_peers" {
  value = data.proxmox_sdn_controller_bgp.example.peers
}
