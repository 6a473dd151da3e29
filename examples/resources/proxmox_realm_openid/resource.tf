resource "proxmox_realm_openid" "sso" {
  realm          = "sso"
  issuer_url     = "https://login.example.com"
  client_id      = "proxmox"
  username_claim = "email"
  autocreate     = true
}
