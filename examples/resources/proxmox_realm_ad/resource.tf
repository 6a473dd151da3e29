resource "proxmox_realm_ad" "office" {
  realm   = "office"
  domain  = "office.example.com"
  server1 = "dc1.office.example.com"
  mode    = "ldaps"
}
