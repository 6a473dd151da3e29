# A member of a collection.
resource "proxmox_api_object" "nightly_sync" {
  collection = "/cluster/jobs/realm-sync"
  name_key   = "id"
  replace_on = ["realm"]

  body = {
    id       = "nightly"
    realm    = proxmox_realm_ldap.corp.realm
    schedule = "02:00"
    scope    = "both"
  }
}

# Settings, which are only ever updated.
resource "proxmox_api_object" "tag_style" {
  path = "/cluster/options"
  body = { tag-style = { shape = "full" } }
}
