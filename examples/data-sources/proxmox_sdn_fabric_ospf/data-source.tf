data "proxmox_sdn_fabric_ospf" "example" {
  id = "edge"
}

output "sdn_fabric_ospf_area" {
  value = data.proxmox_sdn_fabric_ospf.example.area
}
