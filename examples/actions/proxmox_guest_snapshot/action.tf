# terraform apply -invoke=action.proxmox_guest_snapshot.database
action "proxmox_guest_snapshot" "database" {
  config {
    vm_id = proxmox_virtual_environment_vm.database.vm_id
    name  = "before-upgrade"
  }
}
