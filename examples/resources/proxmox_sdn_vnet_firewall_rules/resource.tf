resource "proxmox_sdn_vnet_firewall_rules" "guests" {
  vnet = proxmox_sdn_vnet.guests.id

  rule {
    type   = "forward"
    action = "ACCEPT"
    macro  = "HTTPS"
  }

  depends_on = [proxmox_sdn_applier.changes]
}
