data "proxmox_virtual_environment_group" "example" {
  group_id = "operators"
}

output "group_members" {
  value = data.proxmox_virtual_environment_group.example.members
}
