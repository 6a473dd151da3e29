data "proxmox_hardware_mapping_pci" "example" {
  name = "gpu"
}

output "hardware_mapping_pci_map" {
  value = data.proxmox_hardware_mapping_pci.example.map
}
