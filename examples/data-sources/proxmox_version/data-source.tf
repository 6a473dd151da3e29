data "proxmox_version" "example" {}

output "version_release" {
  value = data.proxmox_version.example.release
}
