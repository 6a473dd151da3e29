//! Starting and stopping a VM, and what QEMU needs for that.

pub mod boot;
pub mod cpu_models;
pub mod launch;
pub mod machine;
pub mod power;
