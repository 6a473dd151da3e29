resource "proxmox_sdn_zone_qinq" "tenants" {
  id           = "tenants"
  bridge       = "vmbr0"
  service_vlan = 100
}
