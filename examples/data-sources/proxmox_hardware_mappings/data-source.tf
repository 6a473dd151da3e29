data "proxmox_hardware_mappings" "example" {
  type = "pci"
}

output "hardware_mappings_ids" {
  value = data.proxmox_hardware_mappings.example.ids
}
