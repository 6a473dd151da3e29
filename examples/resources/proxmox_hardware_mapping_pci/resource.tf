resource "proxmox_hardware_mapping_pci" "gpu" {
  name = "gpu"
  map = [{
    node         = "pve1"
    id           = "10de:2236"
    subsystem_id = "10de:1482"
    path         = "0000:01:00.0"
    iommu_group  = 14
  }]
}
