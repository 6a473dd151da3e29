resource "proxmox_virtual_environment_role" "operator" {
  role_id    = "Operator"
  privileges = ["VM.Audit", "VM.Console", "VM.PowerMgmt"]
}
