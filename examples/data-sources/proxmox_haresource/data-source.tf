data "proxmox_haresource" "example" {
  resource_id = "vm:100"
}

output "haresource_state" {
  value = data.proxmox_haresource.example.state
}
