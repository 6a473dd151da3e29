resource "proxmox_acl" "operators" {
  path     = "/vms"
  role_id  = proxmox_virtual_environment_role.operator.role_id
  group_id = proxmox_virtual_environment_group.operators.group_id
}
