//! Ferrox, a Terraform and OpenTofu provider for Proxmox VE.

pub mod access;
pub mod cli;
pub mod cluster;
pub mod files;
pub mod firewall;
pub mod guest;
pub mod network;
pub mod node;
pub mod object;
pub mod provider;
pub mod report;
pub mod sdn;
pub mod storage;
pub mod table;
