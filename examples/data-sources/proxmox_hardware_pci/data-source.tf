data "proxmox_hardware_pci" "example" {
  node_name = "pve1"
  filters   = { vendor_id = "0x10de" }
}

output "hardware_pci_id" {
  value = data.proxmox_hardware_pci.example.devices[*].id
}
