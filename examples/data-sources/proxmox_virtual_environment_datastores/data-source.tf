data "proxmox_virtual_environment_datastores" "example" {
  node_name = "pve1"
  filters   = { content_types = ["backup"] }
}

output "datastores_id" {
  value = data.proxmox_virtual_environment_datastores.example.datastores[*].id
}
