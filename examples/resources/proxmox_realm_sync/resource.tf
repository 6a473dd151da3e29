resource "proxmox_realm_sync" "corp" {
  realm = proxmox_realm_ldap.corp.realm
  scope = "users"
}
