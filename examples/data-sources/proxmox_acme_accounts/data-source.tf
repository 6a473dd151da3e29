data "proxmox_acme_accounts" "example" {}

output "acme_accounts_accounts" {
  value = data.proxmox_acme_accounts.example.accounts
}
