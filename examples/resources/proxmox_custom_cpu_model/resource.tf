resource "proxmox_custom_cpu_model" "common" {
  id             = "common"
  reported_model = "x86-64-v3"
  flags          = ["+aes"]
}
