data "proxmox_sdn_fabric_node_ospf" "example" {
  fabric_id = "edge"
  node_id   = "pve3"
}

output "sdn_fabric_node_ospf_ip" {
  value = data.proxmox_sdn_fabric_node_ospf.example.ip
}
