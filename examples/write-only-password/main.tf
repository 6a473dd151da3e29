# The password is in neither plan nor state. This takes OpenTofu or Terraform 1.11.

terraform {
  required_providers {
    proxmox = { source = "terraform.local/ferrox/proxmox" }
  }
}

variable "password" {
  type      = string
  ephemeral = true
}

resource "proxmox_virtual_environment_vm" "web" {
  node_name = "pve1"
  name      = "web"

  initialization {
    user_account {
      username    = "admin"
      password_wo = var.password

      # Raise this to send a new password.
      password_wo_version = 1
    }
  }
}
