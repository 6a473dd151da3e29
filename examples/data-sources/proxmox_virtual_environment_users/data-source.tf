data "proxmox_virtual_environment_users" "example" {}

output "users_user_ids" {
  value = data.proxmox_virtual_environment_users.example.user_ids
}
