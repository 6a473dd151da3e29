resource "proxmox_storage_zfspool" "data" {
  id             = "data"
  zfs_pool       = "rpool/data"
  content        = ["images", "rootdir"]
  thin_provision = true
}
