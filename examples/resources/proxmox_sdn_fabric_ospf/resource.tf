resource "proxmox_sdn_fabric_ospf" "edge" {
  id        = "edge"
  area      = "0"
  ip_prefix = "10.20.0.0/24"
}
