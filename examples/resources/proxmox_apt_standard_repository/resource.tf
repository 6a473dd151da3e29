resource "proxmox_apt_standard_repository" "community" {
  node   = "pve1"
  handle = "no-subscription"
}
