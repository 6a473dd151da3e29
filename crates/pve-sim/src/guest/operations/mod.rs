//! The calls that VMs and containers share.

pub mod backup;
pub mod creation;
pub mod destroy;
pub mod migrate;
pub mod power;
pub mod read;
pub mod resources;
pub mod restore;
pub mod snapshot;
