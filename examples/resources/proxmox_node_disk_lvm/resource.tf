resource "proxmox_node_disk_lvm" "bulk" {
  node_name = "pve1"
  name      = "bulk"
  device    = "/dev/sdd"
}
