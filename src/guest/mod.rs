//! VMs and containers.
//!
//! A guest has one write path. Creating, cloning and importing differ only in how it comes to exist; then:
//!
//! ```text
//! planned state -> edits -> laid over the live view -> steps -> run the first, read again, repeat
//! ```
//!
//! A *view* is a guest's config with every property string spelled out (`disk/scsi0: storage=..,volume=..`), and with
//! what Proxmox keeps elsewhere under keys that start with `@`. Tables map attributes to a view, and a [`Hardware`]
//! maps a view to Proxmox. Since every step is worked out from a fresh read, a lost reply or someone else's write
//! costs one more round and no more.

mod birth;
mod create;
mod destroy;
mod identity;
mod kinds;
mod live;
mod model;
mod placement;
mod plan;
mod power;
mod reconcile;
mod refresh;
mod resource;
mod source;
mod step;
mod update;
mod vm;
mod vmid;

use std::sync::Arc;

use pve::guest::Directory;
use pve::guest::agent::Agents;

use crate::provider::ServedResource;
use model::Model;
use resource::GuestResource;

/// What all guests of one run share.
#[derive(Default)]
pub struct Shared {
    directory: Directory,
    agents: Agents,
    vmids: vmid::Claims,
    originals: source::Originals,
    ledger: placement::Ledger,
}

pub fn resources() -> Vec<ServedResource> {
    let models: [&'static dyn Model; 1] = [&vm::Vm];
    models.into_iter().map(|model| (model.spec(), Arc::new(GuestResource(model)) as _)).collect()
}
