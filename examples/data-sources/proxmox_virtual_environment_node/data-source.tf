data "proxmox_virtual_environment_node" "example" {
  node_name = "pve1"
}

output "node_cpu_count" {
  value = data.proxmox_virtual_environment_node.example.cpu_count
}
