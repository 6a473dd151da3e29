resource "proxmox_guest_exec" "motd" {
  vm_id = proxmox_virtual_environment_vm.database.vm_id

  files = {
    "/etc/motd" = "This machine is managed by OpenTofu.\n"
  }

  command = ["cat", "/etc/motd"]

  # A new VM under the same vmid needs the file again.
  lifecycle {
    replace_triggered_by = [proxmox_virtual_environment_vm.database.id]
  }
}
