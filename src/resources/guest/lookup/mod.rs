//! Reading what the cluster holds of guests. Nothing here writes.

pub mod attachments;
pub mod ha;
pub mod live;
pub mod placement;
pub mod source;
pub mod vmid;
