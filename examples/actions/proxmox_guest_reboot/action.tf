# terraform apply -invoke=action.proxmox_guest_reboot.database
action "proxmox_guest_reboot" "database" {
  config {
    vm_id = proxmox_virtual_environment_vm.database.vm_id
  }
}
