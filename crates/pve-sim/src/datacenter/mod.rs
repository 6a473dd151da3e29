//! Settings and jobs that belong to the whole cluster.

mod acme;
mod backup;
mod calendar;
mod cpu_models;
mod mapping;
mod metrics;
mod notifications;
mod options;
mod realm_sync;
mod replication;

use std::collections::BTreeMap;

pub(crate) use options::LOCATION;
pub use options::Options;

use crate::api::Router;
use crate::section::{Section, Sections};

/// Options, mappings, accounts and jobs that belong to no single node.
#[derive(Default)]
pub struct Datacenter {
    /// The keys of `datacenter.cfg`.
    pub options: Options,
    /// By type: `pci`, `usb` and `dir`.
    pub mappings: BTreeMap<&'static str, Sections>,
    /// The servers that metrics are sent to, by ID.
    pub metric_servers: Sections,
    /// ACME accounts and plugins.
    pub acme: acme::Acme,
    /// In the order of their making.
    backup_jobs: Vec<Section>,
    replication_jobs: Sections,
    sync_jobs: Sections,
    cpu_models: Sections,
    notifications: notifications::Notifications,
    /// What the API takes and never returns, under names such as `storage/nas/password`.
    pub secrets: Section,
}

impl Datacenter {
    /// Whether a replication job names this guest.
    pub fn is_replicated(&self, vmid: u32) -> bool {
        self.replication_jobs.values().any(|job| job["guest"] == vmid)
    }

    /// Takes a guest that was purged out of every job.
    pub fn forget_guest(&mut self, vmid: u32) {
        self.replication_jobs.retain(|_, job| job["guest"] != vmid);
        self.backup_jobs.retain_mut(|job| {
            let Some(listed) = job.get_mut("vmid") else { return true };
            let others = listed.as_str().unwrap_or_default().split(',').filter(|other| *other != vmid.to_string());
            *listed = Vec::from_iter(others).join(",").into();
            listed != ""
        });
    }
}

pub(crate) fn routes(router: &mut Router) {
    acme::routes(router);
    backup::routes(router);
    cpu_models::routes(router);
    notifications::routes(router);
    realm_sync::routes(router);
    mapping::routes(router);
    metrics::routes(router);
    options::routes(router);
    replication::routes(router);
    router.control("GET", "/_sim/secrets", |state, _| Ok(state.datacenter.secrets.clone().into()));
}
