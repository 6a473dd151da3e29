resource "proxmox_virtual_environment_container" "proxy" {
  node_name    = "pve1"
  vm_id        = 200
  unprivileged = true

  operating_system {
    template_file_id = proxmox_virtual_environment_download_file.debian_container.id
    type             = "debian"
  }

  disk {
    datastore_id = "local-lvm"
    size         = 8
  }

  mount_point {
    volume = "local-lvm"
    path   = "/var/cache/proxy"
    size   = "10G"
  }

  network_interface {
    name = "eth0"
  }

  initialization {
    hostname = "proxy"

    ip_config {
      ipv4 {
        address = "dhcp"
      }
    }
  }
}
