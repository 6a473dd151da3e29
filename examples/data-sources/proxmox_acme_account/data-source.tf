data "proxmox_acme_account" "example" {
  name = "default"
}

output "acme_account_location" {
  value = data.proxmox_acme_account.example.location
}
