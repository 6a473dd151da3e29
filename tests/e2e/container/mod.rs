//! `proxmox_virtual_environment_container`.

mod attributes;
mod lifecycle;
