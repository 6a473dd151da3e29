//! Ferrox, a Terraform and OpenTofu provider for Proxmox VE.
