data "proxmox_ceph_status" "example" {
  node_name = "pve1"
}

output "ceph_status_health_status" {
  value = data.proxmox_ceph_status.example.health_status
}
