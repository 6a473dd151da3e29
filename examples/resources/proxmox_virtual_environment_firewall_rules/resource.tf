resource "proxmox_virtual_environment_firewall_rules" "database" {
  node_name = proxmox_virtual_environment_vm.database.node_name
  vm_id     = proxmox_virtual_environment_vm.database.vm_id

  rule {
    security_group = proxmox_virtual_environment_cluster_firewall_security_group.web.name
  }

  rule {
    type   = "in"
    action = "ACCEPT"
    macro  = "SSH"
    source = "+${proxmox_virtual_environment_firewall_ipset.admins.name}"
  }
}
