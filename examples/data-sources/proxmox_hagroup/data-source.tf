data "proxmox_hagroup" "example" {
  group = "front"
}

output "hagroup_nodes" {
  value = data.proxmox_hagroup.example.nodes
}
