resource "proxmox_notification_gotify" "phone" {
  name   = "phone"
  server = "https://gotify.example.com"
  token  = "replace-me"
}
