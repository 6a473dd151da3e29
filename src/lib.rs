//! Ferrox, a Terraform and OpenTofu provider for Proxmox VE.

pub mod access;
pub mod cli;
pub mod files;
pub mod guest;
pub mod network;
pub mod object;
pub mod provider;
pub mod report;
pub mod table;
