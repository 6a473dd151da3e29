data "proxmox_virtual_environment_hosts" "example" {
  node_name = "pve1"
}

output "hosts_addresses" {
  value = data.proxmox_virtual_environment_hosts.example.addresses
}
