# terraform apply -invoke=action.proxmox_guest_backup.database
action "proxmox_guest_backup" "database" {
  config {
    vm_id        = proxmox_virtual_environment_vm.database.vm_id
    datastore_id = "local"
  }
}
