resource "proxmox_metrics_server" "influx" {
  name   = "influx"
  type   = "influxdb"
  server = "192.0.2.20"
  port   = 8089
}
