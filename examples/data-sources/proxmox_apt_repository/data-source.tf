data "proxmox_apt_repository" "example" {
  node      = "pve1"
  file_path = "/etc/apt/sources.list.d/pve-enterprise.sources"
  index     = 0
}

output "apt_repository_enabled" {
  value = data.proxmox_apt_repository.example.enabled
}
