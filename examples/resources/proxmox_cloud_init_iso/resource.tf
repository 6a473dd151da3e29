resource "proxmox_cloud_init_iso" "web" {
  node_name    = "pve1"
  datastore_id = "local"
  file_name    = "web-cidata.iso"
  user_data    = "#cloud-config\n${yamlencode({ hostname = "web" })}"
}
