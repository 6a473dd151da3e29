resource "proxmox_storage_cifs" "office" {
  id       = "office"
  server   = "files.example.com"
  share    = "images"
  username = "proxmox"
  password = "replace-me"
  content  = ["iso"]
}
