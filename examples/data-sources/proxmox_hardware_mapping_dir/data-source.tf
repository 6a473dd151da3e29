data "proxmox_hardware_mapping_dir" "example" {
  name = "media"
}

output "hardware_mapping_dir_map" {
  value = data.proxmox_hardware_mapping_dir.example.map
}
