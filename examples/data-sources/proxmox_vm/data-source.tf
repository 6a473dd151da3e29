data "proxmox_vm" "example" {
  node_name = "pve1"
  id        = 110
}

output "vm_cores" {
  value = data.proxmox_vm.example.cpu.cores
}
