data "proxmox_acme_account" "example" {
  name = "default"
}

output "acme_account_directory" {
  value = data.proxmox_acme_account.example.directory
}
