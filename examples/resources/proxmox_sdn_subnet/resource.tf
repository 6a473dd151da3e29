resource "proxmox_sdn_subnet" "guests" {
  vnet    = proxmox_sdn_vnet.guests.id
  cidr    = "10.0.0.0/24"
  gateway = "10.0.0.1"
  snat    = true
}
