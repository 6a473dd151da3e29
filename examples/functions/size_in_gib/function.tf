# Needs Terraform 1.8 or OpenTofu 1.7. The result is 0.5.
output "size_in_gib" {
  value = provider::proxmox::size_in_gib("512M")
}
