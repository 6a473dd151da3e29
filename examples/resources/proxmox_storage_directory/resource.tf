resource "proxmox_storage_directory" "archive" {
  id      = "archive"
  path    = "/mnt/archive"
  content = ["backup"]

  backups {
    keep_daily = 7
  }
}
