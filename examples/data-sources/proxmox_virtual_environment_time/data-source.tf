data "proxmox_virtual_environment_time" "example" {
  node_name = "pve1"
}

output "time_time_zone" {
  value = data.proxmox_virtual_environment_time.example.time_zone
}
