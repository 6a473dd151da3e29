data "proxmox_backup" "example" {
  vm_id        = 100
  datastore_id = "local"
}

output "backup_node" {
  value = data.proxmox_backup.example.node_name
}
