resource "proxmox_ceph_pool" "guests" {
  node_name = "pve1"
  name      = "guests"
  size      = 3
  min_size  = 2
}
