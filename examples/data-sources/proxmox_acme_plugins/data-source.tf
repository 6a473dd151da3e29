data "proxmox_acme_plugins" "example" {}

output "acme_plugins_plugin" {
  value = data.proxmox_acme_plugins.example.plugins[*].plugin
}
