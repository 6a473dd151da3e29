resource "proxmox_ceph_mds" "first" {
  node_name = "pve1"
  name      = "pve1"
}
