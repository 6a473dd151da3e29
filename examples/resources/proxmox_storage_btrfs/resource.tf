resource "proxmox_storage_btrfs" "mirror" {
  id      = "mirror"
  path    = "/mnt/btrfs"
  content = ["images", "rootdir"]
}
