resource "proxmox_snapshot" "configured" {
  vm_id       = proxmox_virtual_environment_vm.database.vm_id
  name        = "configured"
  description = "Before the first import of data."

  depends_on = [proxmox_guest_exec.motd]
}
