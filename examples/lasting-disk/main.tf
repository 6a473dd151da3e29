# Replace the VM or move it to another node, and the data stays.

terraform {
  required_providers {
    proxmox = { source = "terraform.local/ferrox/proxmox" }
  }
}

resource "proxmox_disk" "data" {
  node_name    = "pve1"
  datastore_id = "shared"
  name         = "data"
  size         = 100
}

resource "proxmox_virtual_environment_vm" "database" {
  node_name = "pve1"
  name      = "database"
  migrate   = true

  disk {
    interface = "scsi0"
  }

  disk {
    interface         = "scsi1"
    datastore_id      = proxmox_disk.data.datastore_id
    path_in_datastore = proxmox_disk.data.path_in_datastore
    size              = proxmox_disk.data.size
  }
}
