data "proxmox_hagroups" "example" {}

output "hagroups_group_ids" {
  value = data.proxmox_hagroups.example.group_ids
}
