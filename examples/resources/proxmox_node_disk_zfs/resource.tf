resource "proxmox_node_disk_zfs" "tank" {
  node_name = "pve1"
  name      = "tank"
  raidlevel = "mirror"
  devices   = ["/dev/sdb", "/dev/sdc"]
}
