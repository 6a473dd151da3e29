data "proxmox_sdn_zone_vlan" "example" {
  id = "office"
}

output "sdn_zone_vlan_bridge" {
  value = data.proxmox_sdn_zone_vlan.example.bridge
}
