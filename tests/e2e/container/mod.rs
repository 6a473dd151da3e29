//! `proxmox_virtual_environment_container`.

pub mod attributes;
mod lifecycle;
