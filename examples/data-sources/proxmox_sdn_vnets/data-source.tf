data "proxmox_sdn_vnets" "example" {}

output "sdn_vnets_id" {
  value = data.proxmox_sdn_vnets.example.vnets[*].id
}
