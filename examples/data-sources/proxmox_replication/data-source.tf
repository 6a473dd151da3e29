data "proxmox_replication" "example" {
  id = "100-0"
}

output "replication_target" {
  value = data.proxmox_replication.example.target
}
