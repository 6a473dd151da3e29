resource "proxmox_replication" "database" {
  id       = "${proxmox_virtual_environment_vm.database.vm_id}-0"
  type     = "local"
  target   = "pve2"
  schedule = "*/30"
}
