resource "proxmox_notification_smtp" "relay" {
  name         = "relay"
  server       = "mail.example.com"
  mode         = "starttls"
  from_address = "pve@example.com"
  mailto       = ["ops@example.com"]
  mailto_user  = ["root@pam"]
}
