data "proxmox_virtual_environment_container" "example" {
  node_name = "pve1"
  vm_id     = 200
}

output "container_status" {
  value = data.proxmox_virtual_environment_container.example.status
}
