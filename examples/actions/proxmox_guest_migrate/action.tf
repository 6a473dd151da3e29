# terraform apply -invoke=action.proxmox_guest_migrate.database
action "proxmox_guest_migrate" "database" {
  config {
    vm_id     = proxmox_virtual_environment_vm.database.vm_id
    node_name = "pve2"
  }
}
