data "proxmox_virtual_environment_vms" "example" {
  tags = ["debian"]
}

output "vms_name" {
  value = data.proxmox_virtual_environment_vms.example.vms[*].name
}
