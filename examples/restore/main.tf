# A copy of VM 301 as its newest backup has it.

data "proxmox_backup" "etcd" {
  vm_id        = 301
  datastore_id = "local"
}

resource "proxmox_virtual_environment_vm" "copy" {
  vm_id     = 400
  name      = "etcd-copy"
  node_name = data.proxmox_backup.etcd.node_name
  started   = false

  restore {
    archive = data.proxmox_backup.etcd.archive
  }
}
