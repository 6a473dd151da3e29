resource "proxmox_ceph_fs" "files" {
  node_name = proxmox_ceph_mds.first.node_name
  name      = "files"

  data_pool = {
    size = 2
  }
}
