resource "proxmox_cloned_vm" "worker" {
  node_name = "pve1"
  id        = 120
  name      = "worker"
  clone     = { source_vm_id = proxmox_virtual_environment_vm.template.vm_id }

  # Whatever is not named here stays as the template has it.
  cpu     = { cores = 4 }
  network = { net0 = { bridge = "vmbr0", model = "virtio" } }
}
