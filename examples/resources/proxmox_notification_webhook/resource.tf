resource "proxmox_notification_webhook" "chat" {
  name    = "chat"
  url     = "https://chat.example.com/hooks/pve"
  headers = { Content-Type = "application/json" }
  body    = jsonencode({ text = "{{ escape title }}" })
}
