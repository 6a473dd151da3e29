list "proxmox_virtual_environment_vm" "on_pve1" {
  provider = proxmox

  config {
    node_name = "pve1"
  }
}
