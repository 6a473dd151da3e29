data "proxmox_virtual_environment_roles" "example" {}

output "roles_role_ids" {
  value = data.proxmox_virtual_environment_roles.example.role_ids
}
