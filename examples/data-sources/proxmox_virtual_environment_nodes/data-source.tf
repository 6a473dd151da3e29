data "proxmox_virtual_environment_nodes" "example" {}

output "nodes_names" {
  value = data.proxmox_virtual_environment_nodes.example.names
}
