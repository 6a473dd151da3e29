data "proxmox_sdn_vnet" "example" {
  id = "guests"
}

output "sdn_vnet_zone" {
  value = data.proxmox_sdn_vnet.example.zone
}
