data "proxmox_virtual_environment_pools" "example" {}

output "pools_pool_ids" {
  value = data.proxmox_virtual_environment_pools.example.pool_ids
}
