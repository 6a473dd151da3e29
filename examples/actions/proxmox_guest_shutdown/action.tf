# terraform apply -invoke=action.proxmox_guest_shutdown.database
action "proxmox_guest_shutdown" "database" {
  config {
    vm_id   = proxmox_virtual_environment_vm.database.vm_id
    timeout = "5m"
  }
}
