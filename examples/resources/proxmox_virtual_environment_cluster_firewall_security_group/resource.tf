resource "proxmox_virtual_environment_cluster_firewall_security_group" "web" {
  name = "web"

  rule {
    type   = "in"
    action = "ACCEPT"
    proto  = "tcp"
    dport  = "80,443"
  }
}
