resource "proxmox_pool_membership" "archive" {
  pool_id    = proxmox_virtual_environment_pool.lab.pool_id
  storage_id = proxmox_storage_directory.archive.id
}
