resource "proxmox_sdn_applier" "changes" {
  depends_on = [
    proxmox_sdn_subnet.guests,
    proxmox_sdn_zone_evpn.routed,
    proxmox_sdn_zone_qinq.tenants,
    proxmox_sdn_zone_vlan.office,
    proxmox_sdn_zone_vxlan.overlay,
  ]

  # Apply again whenever one of these changes.
  lifecycle {
    replace_triggered_by = [proxmox_sdn_zone_simple.lab, proxmox_sdn_vnet.guests, proxmox_sdn_subnet.guests]
  }
}
