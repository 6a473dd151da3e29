data "proxmox_snapshots" "example" {
  vm_id = 100
}

output "snapshot_names" {
  value = data.proxmox_snapshots.example.snapshots[*].name
}
