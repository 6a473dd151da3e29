data "proxmox_replications" "example" {}

output "replications_id" {
  value = data.proxmox_replications.example.replications[*].id
}
