resource "proxmox_disk" "data" {
  node_name    = "pve1"
  datastore_id = "local-lvm"
  name         = "data"
  size         = 100
}
