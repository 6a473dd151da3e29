data "proxmox_files" "example" {
  node_name    = "pve1"
  datastore_id = "local"
  content_type = "import"
}

output "files_id" {
  value = data.proxmox_files.example.files[*].id
}
