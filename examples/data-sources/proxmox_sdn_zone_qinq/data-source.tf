data "proxmox_sdn_zone_qinq" "example" {
  id = "tenants"
}

output "sdn_zone_qinq_service_vlan" {
  value = data.proxmox_sdn_zone_qinq.example.service_vlan
}
