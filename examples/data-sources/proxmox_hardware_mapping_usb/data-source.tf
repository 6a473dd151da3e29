data "proxmox_hardware_mapping_usb" "example" {
  name = "zigbee"
}

output "hardware_mapping_usb_map" {
  value = data.proxmox_hardware_mapping_usb.example.map
}
