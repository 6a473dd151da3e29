resource "proxmox_virtual_environment_firewall_ipset" "admins" {
  name = "admins"

  cidr {
    name    = "203.0.113.0/24"
    comment = "VPN"
  }
}
