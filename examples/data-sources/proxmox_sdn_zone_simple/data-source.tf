data "proxmox_sdn_zone_simple" "example" {
  id = "lab"
}

output "sdn_zone_simple_id" {
  value = data.proxmox_sdn_zone_simple.example.id
}
