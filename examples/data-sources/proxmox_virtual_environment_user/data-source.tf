data "proxmox_virtual_environment_user" "example" {
  user_id = "ci@pve"
}

output "user_email" {
  value = data.proxmox_virtual_environment_user.example.email
}
