data "proxmox_metrics_server" "example" {
  name = "influx"
}

output "metrics_server_server" {
  value = data.proxmox_metrics_server.example.server
}
