data "proxmox_acme_plugin" "example" {
  plugin = "cloudflare"
}

output "acme_plugin_api" {
  value = data.proxmox_acme_plugin.example.api
}
