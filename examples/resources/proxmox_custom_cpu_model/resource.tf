resource "proxmox_custom_cpu_model" "common" {
  id             = "common"
  reported_model = "Skylake-Server"
  flags          = ["+aes"]
}
