# terraform apply -invoke=action.proxmox_guest_start.database
action "proxmox_guest_start" "database" {
  config {
    vm_id = proxmox_virtual_environment_vm.database.vm_id
  }
}
