//! Ferrox, a Terraform and OpenTofu provider for Proxmox VE.

pub mod provider;
pub mod report;
pub mod table;
