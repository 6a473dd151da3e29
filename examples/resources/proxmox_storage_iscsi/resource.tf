resource "proxmox_storage_iscsi" "san" {
  id      = "luns"
  portal  = "192.0.2.30"
  target  = "iqn.2005-10.com.example:san"
  content = ["images"]
}
