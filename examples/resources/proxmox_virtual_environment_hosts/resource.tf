resource "proxmox_virtual_environment_hosts" "pve1" {
  node_name = "pve1"

  entry {
    address   = "127.0.0.1"
    hostnames = ["localhost"]
  }

  entry {
    address   = "192.0.2.1"
    hostnames = ["pve1.example.com", "pve1"]
  }
}
