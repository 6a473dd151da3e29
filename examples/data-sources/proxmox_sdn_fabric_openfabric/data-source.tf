data "proxmox_sdn_fabric_openfabric" "example" {
  id = "core"
}

output "sdn_fabric_openfabric_ip_prefix" {
  value = data.proxmox_sdn_fabric_openfabric.example.ip_prefix
}
