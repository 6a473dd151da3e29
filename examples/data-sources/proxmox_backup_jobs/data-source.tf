data "proxmox_backup_jobs" "example" {}

output "backup_jobs_id" {
  value = data.proxmox_backup_jobs.example.jobs[*].id
}
