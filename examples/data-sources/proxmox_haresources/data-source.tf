data "proxmox_haresources" "example" {
  type = "vm"
}

output "haresources_resource_ids" {
  value = data.proxmox_haresources.example.resource_ids
}
