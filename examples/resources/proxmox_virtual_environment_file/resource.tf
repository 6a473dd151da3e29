resource "proxmox_virtual_environment_file" "user_data" {
  node_name    = "pve1"
  datastore_id = "local"
  content_type = "snippets"

  source_raw {
    file_name = "user-data.yaml"
    data      = <<-EOT
      #cloud-config
      packages: [qemu-guest-agent]
      runcmd:
        - systemctl start qemu-guest-agent
    EOT
  }
}
