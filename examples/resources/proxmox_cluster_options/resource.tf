resource "proxmox_cluster_options" "cluster" {
  keyboard   = "en-us"
  email_from = "proxmox@example.com"
  next_id    = { lower = 100, upper = 8999 }
}
