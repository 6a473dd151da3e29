ephemeral "proxmox_user_token" "run" {
  user_id  = "ci@pve"
  lifetime = "30m"
}

provider "proxmox" {
  alias     = "ci"
  api_token = ephemeral.proxmox_user_token.run.value
}
