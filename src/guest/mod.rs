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

mod attachments;
mod birth;
mod common;
mod container;
mod create;
mod destroy;
mod execute;
#[cfg(test)]
mod golden;
mod ha;
mod identity;
mod interfaces;
mod kinds;
mod leftovers;
mod live;
mod lookup;
mod model;
mod placement;
mod plan;
mod power;
mod query;
mod reconcile;
mod refresh;
mod resource;
mod settings;
mod source;
mod step;
mod unsent;
mod update;
mod vm;
mod vmid;
mod volume;

use std::sync::{Arc, OnceLock};

use pve::guest::Directory;
use pve::guest::agent::Agents;

use crate::provider::ServedResource;
pub use lookup::data_sources;
use model::Model;
pub use query::{Selection, has_been_deleted, lists};
use resource::GuestResource;
pub use vm::has_agent;

/// What all guests of one run share.
#[derive(Default)]
pub struct Shared {
    directory: Directory,
    pub agents: Agents,
    /// By vmid, the `started` of each guest that has been planned, which its HA resource should agree with.
    pub planned_power: pve::PerKey<u32, OnceLock<bool>>,
    vmids: vmid::Claims,
    originals: source::Originals,
    ledger: placement::Ledger,
}

pub fn resources() -> Vec<ServedResource> {
    let models: [&'static dyn Model; 4] = [&vm::Vm, &container::Container, &vm::BareVm, &vm::ClonedVm];
    let guests = models.into_iter().map(|model| (model.spec(), Arc::new(GuestResource(model)) as _));
    guests.chain(crate::object::serve(&[&volume::DISK])).collect()
}
