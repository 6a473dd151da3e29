resource "proxmox_storage_rbd" "ceph" {
  id      = "ceph"
  pool    = proxmox_ceph_pool.guests.name
  content = ["images", "rootdir"]
}
