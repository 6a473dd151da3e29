resource "proxmox_storage_zfs_iscsi" "nas" {
  id             = "nas-zfs"
  portal         = "192.0.2.31"
  target         = "iqn.2005-10.com.example:nas"
  zfs_pool       = "tank/guests"
  iscsi_provider = "LIO"
  lio_tpg        = "tpg1"
}
