resource "proxmox_apt_repository" "community" {
  node      = proxmox_apt_standard_repository.community.node
  file_path = proxmox_apt_standard_repository.community.file_path
  index     = proxmox_apt_standard_repository.community.index
  enabled   = true
}
