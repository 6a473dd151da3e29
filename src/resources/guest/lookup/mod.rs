//! Reading what the cluster holds of guests. Nothing here writes.

pub mod by_vmid;
pub mod census;
pub mod ha;
pub mod holdings;
pub mod inventory;
pub mod live;
pub mod placement;
pub mod source;
pub mod turns;
pub mod vmid;
