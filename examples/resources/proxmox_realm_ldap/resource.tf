resource "proxmox_realm_ldap" "corp" {
  realm     = "corp"
  server1   = "ldap.example.com"
  base_dn   = "ou=people,dc=example,dc=com"
  user_attr = "uid"
  mode      = "ldaps"
}
