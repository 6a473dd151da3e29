resource "proxmox_notification_sendmail" "admins" {
  name        = "admins"
  mailto_user = ["root@pam"]
  mailto      = ["ops@example.com"]
}
