data "proxmox_sdn_zones" "example" {
  type = "simple"
}

output "sdn_zones_id" {
  value = data.proxmox_sdn_zones.example.zones[*].id
}
