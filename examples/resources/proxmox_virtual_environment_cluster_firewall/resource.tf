resource "proxmox_virtual_environment_cluster_firewall" "cluster" {
  enabled       = true
  ebtables      = true
  input_policy  = "ACCEPT"
  output_policy = "ACCEPT"
}
