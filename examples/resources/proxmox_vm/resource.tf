resource "proxmox_vm" "blank" {
  node_name = "pve1"
  id        = 110
  name      = "blank"
  cpu       = { cores = 2 }
}
