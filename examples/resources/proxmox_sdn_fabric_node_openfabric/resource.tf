resource "proxmox_sdn_fabric_node_openfabric" "pve3" {
  fabric_id       = proxmox_sdn_fabric_openfabric.core.id
  node_id         = "pve3"
  ip              = "10.10.0.3"
  interface_names = ["eno1"]
}
