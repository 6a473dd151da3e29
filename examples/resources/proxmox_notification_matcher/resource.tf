resource "proxmox_notification_matcher" "failed_backups" {
  name       = "failed-backups"
  severities = ["warning", "error"]
  fields     = ["exact:type=vzdump"]
  targets    = [proxmox_notification_webhook.chat.name]
}
