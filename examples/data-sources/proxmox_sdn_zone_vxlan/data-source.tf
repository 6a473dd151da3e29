data "proxmox_sdn_zone_vxlan" "example" {
  id = "overlay"
}

output "sdn_zone_vxlan_peers" {
  value = data.proxmox_sdn_zone_vxlan.example.peers
}
