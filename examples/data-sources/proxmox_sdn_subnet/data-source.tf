data "proxmox_sdn_subnet" "example" {
  vnet = "guests"
  cidr = "10.0.0.0/24"
}

output "sdn_subnet_gateway" {
  value = data.proxmox_sdn_subnet.example.gateway
}
