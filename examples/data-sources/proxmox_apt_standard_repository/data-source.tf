data "proxmox_apt_standard_repository" "example" {
  node   = "pve1"
  handle = "no-subscription"
}

output "apt_standard_repository_status" {
  value = data.proxmox_apt_standard_repository.example.status
}
