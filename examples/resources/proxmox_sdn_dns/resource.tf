resource "proxmox_sdn_dns" "powerdns" {
  id  = "powerdns"
  url = "https://dns.example.com/api/v1/servers/localhost"
  key = "replace-me"
}
