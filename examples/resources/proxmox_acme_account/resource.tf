resource "proxmox_acme_account" "default" {
  name      = "default"
  contact   = "admin@example.com"
  directory = "https://acme-staging-v02.api.letsencrypt.org/directory"
  tos       = "https://letsencrypt.org/documents/LE-SA-v1.5-February-24-2025.pdf"
}
