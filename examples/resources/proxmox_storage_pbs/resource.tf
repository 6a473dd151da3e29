resource "proxmox_storage_pbs" "offsite" {
  id        = "offsite"
  server    = "pbs.example.com"
  datastore = "main"
  username  = "proxmox@pbs"
  password  = "replace-me"
}
