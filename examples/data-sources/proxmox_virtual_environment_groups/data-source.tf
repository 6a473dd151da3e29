data "proxmox_virtual_environment_groups" "example" {}

output "groups_group_ids" {
  value = data.proxmox_virtual_environment_groups.example.group_ids
}
