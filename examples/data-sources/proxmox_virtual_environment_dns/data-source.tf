data "proxmox_virtual_environment_dns" "example" {
  node_name = "pve1"
}

output "dns_servers" {
  value = data.proxmox_virtual_environment_dns.example.servers
}
