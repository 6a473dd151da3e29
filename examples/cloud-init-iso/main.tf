# A VM with its own cloud-init data. An API token is enough: nothing here uses SSH.

terraform {
  required_providers {
    proxmox = { source = "terraform.local/ferrox/proxmox" }
  }
}

resource "proxmox_download_file" "debian" {
  node_name    = "pve1"
  datastore_id = "local"
  content_type = "import"
  url          = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-amd64.qcow2"
}

resource "proxmox_cloud_init_iso" "web" {
  node_name    = "pve1"
  datastore_id = "local"
  file_name    = "web-cidata.iso"

  user_data = <<-EOT
    #cloud-config
    hostname: web
    packages: [qemu-guest-agent]
    runcmd:
      - systemctl start qemu-guest-agent
  EOT

  network_config = yamlencode({
    version   = 2
    ethernets = { lan = { match = { name = "e*" }, dhcp4 = true } }
  })
}

resource "proxmox_virtual_environment_vm" "web" {
  node_name = "pve1"
  name      = "web"

  disk {
    interface   = "scsi0"
    import_from = proxmox_download_file.debian.id
  }

  cdrom {
    interface = "ide2"
    file_id   = proxmox_cloud_init_iso.web.id
  }

  network_device {}

  # Whatever depends on this VM waits until cloud-init has finished in it.
  agent {
    enabled             = true
    wait_for_cloud_init = true
  }
}
