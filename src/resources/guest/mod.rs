//! VMs and containers.
//!
//! A guest has one write path. Creating, cloning and importing differ only in how it comes to exist; then:
//!
//! ```text
//! planned state -> edits -> laid over the live view -> steps -> run the first, read again, repeat
//! ```
//!
//! A *view* is a guest's config with every property string spelled out (`disk/scsi0: storage=..,volume=..`), together
//! with its node, pool and power state. A table maps attributes to a view, and a `Hardware` maps a view to Proxmox.
//! Every step is worked out from a fresh read, so a lost reply or someone else's write costs only one more round.
//!
//! From the bottom up, the folders are `planning` (pure), `lookup` (reads), `guards`, `preflight`, `lifecycle` (writes),
//! and the types in `vm` and `container`.

mod actions;
mod backup;
mod bootstrap;
mod container;
mod data_sources;
mod disk;
mod exec;
#[cfg(test)]
mod golden;
mod guards;
mod lifecycle;
mod lookup;
mod owner;
mod planning;
mod preflight;
mod query;
mod snapshot;
mod vm;

use std::sync::Arc;

pub use self::actions::actions;
use self::lifecycle::guest_type::GuestType;
pub use self::lifecycle::plan::PlannedPower;
use self::lifecycle::resource::GuestResource;
pub use self::owner::{BY_VM_ID, FiledUnderGuest};
pub use self::planning::contract::impact::NAME as IMPACT;
pub use self::planning::kinds::has_agent;
pub use self::planning::state::{record_of, vmid_in, vmid_of};
pub use self::query::{LIST_SPECS, Selection, has_been_deleted, lists};
use crate::context::{ServedDataSource, ServedResource};

pub fn resources() -> Vec<ServedResource> {
    let models: [&'static dyn GuestType; 4] = [&vm::Vm, &container::Container, &vm::BareVm, &vm::ClonedVm];
    let guests =
        models.into_iter().map(|model| (model.spec(), Arc::new(GuestResource::new(model, owner::hardware_of)) as _));
    guests
        .chain(crate::engine::serve(&[&disk::DISK, &snapshot::SNAPSHOT_OF_A_GUEST]))
        .chain([exec::resource(), bootstrap::resource()])
        .collect()
}

pub fn data_sources() -> Vec<ServedDataSource> {
    data_sources::data_sources().into_iter().chain([snapshot::data_source(), backup::data_source()]).collect()
}
