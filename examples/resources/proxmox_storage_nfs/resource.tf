resource "proxmox_storage_nfs" "nas" {
  id      = "nas"
  server  = "nas.example.com"
  export  = "/export/proxmox"
  content = ["images", "iso"]
}
