resource "proxmox_user_token" "deploy" {
  user_id    = proxmox_virtual_environment_user.ci.user_id
  token_name = "deploy"

  # The token has the rights of its user.
  privileges_separation = false
}
