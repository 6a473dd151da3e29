resource "proxmox_haresource" "database" {
  resource_id = "vm:${proxmox_virtual_environment_vm.database.vm_id}"
  state       = "started"
}
