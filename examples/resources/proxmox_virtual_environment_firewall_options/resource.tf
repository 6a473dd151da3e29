resource "proxmox_virtual_environment_firewall_options" "database" {
  node_name    = proxmox_virtual_environment_vm.database.node_name
  vm_id        = proxmox_virtual_environment_vm.database.vm_id
  enabled      = true
  input_policy = "DROP"
}
