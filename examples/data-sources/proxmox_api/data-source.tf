data "proxmox_api" "version" {
  path = "/version"
}

output "api_release" {
  value = data.proxmox_api.version.result.release
}
