resource "proxmox_virtual_environment_vm" "database" {
  node_name = "pve1"
  vm_id     = 100
  name      = "database"
  tags      = ["debian"]

  agent {
    enabled = true
  }

  cpu {
    cores = 2
    type  = "x86-64-v2-AES"
  }

  memory {
    dedicated = 4096
  }

  disk {
    interface    = "scsi0"
    datastore_id = "local-zfs"
    import_from  = proxmox_virtual_environment_download_file.debian.id
    size         = 20
  }

  network_device {
    bridge = "vmbr0"
  }

  initialization {
    datastore_id      = "local-zfs"
    user_data_file_id = proxmox_virtual_environment_file.user_data.id

    ip_config {
      ipv4 {
        address = "dhcp"
      }
    }
  }
}

resource "proxmox_virtual_environment_vm" "template" {
  node_name = "pve1"
  vm_id     = 9000
  name      = "debian-13"
  template  = true
  started   = false
  bios      = "ovmf"

  efi_disk {
    datastore_id = "local-lvm"
    type         = "4m"
  }

  disk {
    interface    = "scsi0"
    datastore_id = "local-lvm"
    import_from  = proxmox_virtual_environment_download_file.debian.id
    size         = 10
  }

  disk {
    interface    = "scsi1"
    datastore_id = "local-lvm"
    size         = 5
  }
}
