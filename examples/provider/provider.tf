terraform {
  required_providers {
    proxmox = { source = "terraform.local/ferrox/proxmox" }
  }
}

# The API token comes from PROXMOX_VE_API_TOKEN.
provider "proxmox" {
  endpoint = "https://pve.example.com:8006/"

  # Other nodes, for when that one is down.
  fallback_endpoints = ["https://pve2.example.com:8006/"]

  # Only for snippets, backups, disk.file_id and a container's idmap.
  ssh {
    username = "root"
    agent    = true
  }
}
