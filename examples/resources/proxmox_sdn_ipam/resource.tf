resource "proxmox_sdn_ipam" "netbox" {
  id    = "netbox"
  type  = "netbox"
  url   = "https://netbox.example.com/api"
  token = "replace-me"
}
