data "proxmox_virtual_environment_role" "example" {
  role_id = "Operator"
}

output "role_privileges" {
  value = data.proxmox_virtual_environment_role.example.privileges
}
