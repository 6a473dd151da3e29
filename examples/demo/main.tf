# A cloud image becomes a template, and each node gets a VLAN, a bridge, and a clone with its own cloud-init data.

terraform {
  required_providers {
    proxmox = {
      source = "terraform.local/ferrox/proxmox"
    }
  }
}

variable "nodes" {
  description = "The address of each node, for SSH. These are the simulator's."
  type        = map(string)
  default     = { pve1 = "127.0.0.1", pve2 = "127.0.0.2", pve3 = "127.0.0.3" }
}

variable "ssh_port" {
  type    = number
  default = 22
}

# The endpoint and the credentials come from the PROXMOX_VE_* variables.
provider "proxmox" {
  ssh {
    dynamic "node" {
      for_each = var.nodes
      content {
        name    = node.key
        address = node.value
        port    = var.ssh_port
      }
    }
  }
}

locals {
  first_node = keys(var.nodes)[0]
}

resource "proxmox_virtual_environment_network_linux_vlan" "guests" {
  for_each = var.nodes

  node_name = each.key
  name      = "bond0.20"
}

resource "proxmox_virtual_environment_network_linux_bridge" "guests" {
  for_each = var.nodes

  node_name = each.key
  name      = "vmbr20"
  ports     = [proxmox_virtual_environment_network_linux_vlan.guests[each.key].name]
}

resource "proxmox_virtual_environment_download_file" "debian" {
  node_name    = local.first_node
  datastore_id = "shared"
  content_type = "import"
  url          = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2"
}

resource "proxmox_virtual_environment_vm" "template" {
  node_name = local.first_node
  name      = "debian-13"
  template  = true
  started   = false

  agent {
    enabled = true
  }

  cpu {
    cores = 2
    type  = "x86-64-v2-AES"
  }

  memory {
    dedicated = 2048
  }

  disk {
    interface    = "scsi0"
    datastore_id = "shared"
    import_from  = proxmox_virtual_environment_download_file.debian.id
    size         = 10
  }
}

resource "proxmox_virtual_environment_file" "user_data" {
  for_each = var.nodes

  node_name    = each.key
  datastore_id = "local"
  content_type = "snippets"

  source_raw {
    file_name = "web-${each.key}.yaml"
    data      = <<-EOT
      #cloud-config
      hostname: web-${each.key}
      packages: [qemu-guest-agent]
      runcmd:
        - systemctl start qemu-guest-agent
    EOT
  }
}

resource "proxmox_virtual_environment_vm" "web" {
  for_each = var.nodes

  node_name = each.key
  name      = "web-${each.key}"

  clone {
    vm_id     = proxmox_virtual_environment_vm.template.vm_id
    node_name = local.first_node
    full      = false
  }

  network_device {
    bridge = proxmox_virtual_environment_network_linux_bridge.guests[each.key].name
  }

  initialization {
    datastore_id      = "local-lvm"
    user_data_file_id = proxmox_virtual_environment_file.user_data[each.key].id

    ip_config {
      ipv4 {
        address = "dhcp"
      }
    }
  }
}

output "addresses" {
  value = { for vm in proxmox_virtual_environment_vm.web : vm.name => vm.ipv4_addresses[1][0] }
}
