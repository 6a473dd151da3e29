resource "proxmox_hagroup" "front" {
  group = "front"

  # A higher number is preferred.
  nodes = { pve1 = 2, pve2 = 1 }
}
