resource "proxmox_hardware_mapping_usb" "zigbee" {
  name = "zigbee"
  map  = [{ node = "pve1", id = "1a86:7523" }]
}
