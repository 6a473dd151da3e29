resource "proxmox_storage_cephfs" "files" {
  id      = "files"
  fs_name = proxmox_ceph_fs.files.name
  content = ["iso", "snippets"]
}
