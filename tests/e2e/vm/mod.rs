//! `proxmox_virtual_environment_vm`.

mod agent;
pub mod attributes;
mod boot;
mod churn;
mod clones;
mod disks;
mod identity;
mod import;
mod leftovers;
mod lists;
mod power;
mod unplugging;
mod validation;
