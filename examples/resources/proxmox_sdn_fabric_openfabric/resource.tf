resource "proxmox_sdn_fabric_openfabric" "core" {
  id        = "core"
  ip_prefix = "10.10.0.0/24"
}
