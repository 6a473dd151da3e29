resource "proxmox_sdn_vnet_firewall" "guests" {
  vnet           = proxmox_sdn_vnet.guests.id
  forward_policy = "DROP"

  depends_on = [proxmox_sdn_applier.changes]
}
