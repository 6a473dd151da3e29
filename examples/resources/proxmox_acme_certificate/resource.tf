resource "proxmox_acme_certificate" "pve2" {
  node_name = "pve2"
  account   = proxmox_acme_account.default.name
  domains   = [{ domain = "pve2.example.com", plugin = proxmox_acme_dns_plugin.cloudflare.plugin }]
}
