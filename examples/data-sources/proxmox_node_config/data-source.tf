data "proxmox_node_config" "example" {
  node_name = "pve1"
}

output "node_config_description" {
  value = data.proxmox_node_config.example.description
}
