data "proxmox_virtual_environment_pool" "example" {
  pool_id = "lab"
}

output "pool_comment" {
  value = data.proxmox_virtual_environment_pool.example.comment
}
