data "proxmox_sdn_fabric_node_openfabric" "example" {
  fabric_id = "core"
  node_id   = "pve3"
}

output "sdn_fabric_node_openfabric_ip" {
  value = data.proxmox_sdn_fabric_node_openfabric.example.ip
}
