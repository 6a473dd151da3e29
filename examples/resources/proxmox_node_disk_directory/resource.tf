resource "proxmox_node_disk_directory" "dumps" {
  node_name  = "pve1"
  name       = "dumps"
  device     = "/dev/sdf"
  filesystem = "xfs"
}
