resource "proxmox_sdn_fabric_node_ospf" "pve3" {
  fabric_id       = proxmox_sdn_fabric_ospf.edge.id
  node_id         = "pve3"
  ip              = "10.20.0.3"
  interface_names = ["eno2"]
}
