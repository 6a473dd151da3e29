//! Settings and jobs that belong to the whole cluster.

mod acme;
mod backup;
mod calendar;
mod mapping;
mod metrics;
mod options;

use std::collections::BTreeMap;

pub use options::Options;

use crate::api::Router;
use crate::section::{Section, Sections};

#[derive(Default)]
pub struct Datacenter {
    pub options: Options,
    /// By type: `pci`, `usb` and `dir`.
    pub mappings: BTreeMap<&'static str, Sections>,
    pub metric_servers: Sections,
    pub acme: acme::Acme,
    /// In the order of their making.
    backup_jobs: Vec<Section>,
    /// What the API takes and never returns, under names such as `storage/nas/password`.
    pub secrets: Section,
}

pub(crate) fn routes(router: &mut Router) {
    acme::routes(router);
    backup::routes(router);
    mapping::routes(router);
    metrics::routes(router);
    options::routes(router);
    router.control("GET", "/_sim/secrets", |state, _| Ok(state.datacenter.secrets.clone().into()));
}
