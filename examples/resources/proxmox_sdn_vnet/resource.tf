resource "proxmox_sdn_vnet" "guests" {
  id   = "guests"
  zone = proxmox_sdn_zone_simple.lab.id
}
