# Six clones of a template that is found by its name, each on the node with the most free memory.

terraform {
  required_providers {
    proxmox = { source = "terraform.local/ferrox/proxmox" }
  }
}

resource "proxmox_virtual_environment_vm" "template" {
  node_name = "pve1"
  name      = "debian-13"
  template  = true

  disk {
    interface    = "scsi0"
    datastore_id = "shared"
  }
}

resource "proxmox_virtual_environment_vm" "worker" {
  count      = 6
  depends_on = [proxmox_virtual_environment_vm.template]

  allowed_nodes = ["pve1", "pve2", "pve3"]
  name          = "worker-${count.index}"

  clone {
    name = "debian-13"
    full = false
  }
}

output "nodes" {
  value = proxmox_virtual_environment_vm.worker[*].current_node_name
}
