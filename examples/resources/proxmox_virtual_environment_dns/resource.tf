resource "proxmox_virtual_environment_dns" "pve1" {
  node_name = "pve1"
  domain    = "example.com"
  servers   = ["192.0.2.53"]
}
