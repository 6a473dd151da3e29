# Three VMs, of which only one is ever down.

terraform {
  required_providers {
    proxmox = { source = "terraform.local/ferrox/proxmox" }
  }
}

variable "template" { default = 9000 }
variable "cores" { default = 2 }
variable "data_size" { default = 20 }
variable "nodes" {
  type    = list(string)
  default = ["pve1", "pve2", "pve3"]
}

resource "proxmox_virtual_environment_vm" "etcd" {
  count = 3

  vm_id             = 300 + count.index
  name              = "etcd-${count.index}"
  node_name         = var.nodes[count.index]
  migrate           = true
  backup_on_destroy = "local"

  clone {
    vm_id = var.template
  }

  rollout {
    group           = "etcd"
    max_unavailable = 1
    rebuild         = true
    ready_command   = ["systemctl", "is-active", "etcd"]
  }

  agent {
    enabled = true
  }

  cpu {
    cores = var.cores
  }

  # The system is on the template's scsi0. This disk is the VM's own, and so outlasts a rebuild.
  disk {
    interface = "scsi1"
    size      = var.data_size
  }

  network_device {
    bridge = "vmbr0"
  }
}
