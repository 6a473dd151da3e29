resource "proxmox_virtual_environment_user" "ci" {
  user_id = "ci@pve"
  email   = "ci@example.com"
  groups  = [proxmox_virtual_environment_group.operators.group_id]
}
