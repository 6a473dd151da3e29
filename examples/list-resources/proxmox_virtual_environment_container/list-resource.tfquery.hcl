list "proxmox_virtual_environment_container" "on_pve1" {
  provider = proxmox

  config {
    node_name = "pve1"
  }
}
