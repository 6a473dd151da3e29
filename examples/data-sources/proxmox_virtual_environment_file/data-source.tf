data "proxmox_virtual_environment_file" "example" {
  node_name    = "pve1"
  datastore_id = "local"
  content_type = "snippets"
  file_name    = "user-data.yaml"
}

output "file_id" {
  value = data.proxmox_virtual_environment_file.example.id
}
