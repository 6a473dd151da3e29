resource "proxmox_storage_lvm" "san" {
  id           = "san"
  volume_group = "san"
  content      = ["images"]
}
