resource "proxmox_backup_job" "nightly" {
  id            = "nightly"
  schedule      = "02:30"
  storage       = proxmox_storage_directory.archive.id
  all           = true
  mode          = "snapshot"
  compress      = "zstd"
  prune_backups = { keep-daily = "7" }
}
