resource "proxmox_virtual_environment_certificate" "pve3" {
  node_name   = "pve3"
  certificate = file("pve3.crt")
  private_key = file("pve3.key")
}
