data "proxmox_virtual_environment_containers" "example" {
  node_name = "pve1"
}

output "containers_name" {
  value = data.proxmox_virtual_environment_containers.example.containers[*].name
}
