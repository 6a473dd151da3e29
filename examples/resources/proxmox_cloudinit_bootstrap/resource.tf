resource "proxmox_virtual_environment_vm" "appliance" {
  node_name = "pve2"
  vm_id     = 190
  started   = false

  agent {
    enabled = true
  }

  disk {
    interface = "scsi0"
  }

  network_device {
    bridge = "vmbr0"
  }

  # The bootstrap starts it.
  lifecycle {
    ignore_changes = [started]
  }
}

resource "proxmox_cloudinit_bootstrap" "appliance" {
  vm_id        = proxmox_virtual_environment_vm.appliance.vm_id
  datastore_id = "local"
  user_data    = "#cloud-config\nhostname: appliance\n"
}
