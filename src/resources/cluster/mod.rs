//! What belongs to the whole cluster: its options, HA, jobs, mappings, metrics, notifications, CPU models, ACME and Ceph.

mod acme;
mod backup;
mod ceph;
mod cpu_model;
mod ha;
mod mapping;
mod metrics;
mod notifications;
mod options;
mod replication;

use crate::context::{ServedDataSource, ServedResource};
use crate::engine;

const AUDIT: &str = "`Sys.Audit` on `/`.";
const MODIFY: &str = "`Sys.Modify` and `Sys.Audit` on `/`.";

pub fn resources() -> Vec<ServedResource> {
    let objects = [
        &acme::ACCOUNT,
        &acme::PLUGIN,
        &backup::JOB,
        &ceph::filesystem::FILESYSTEM,
        &ceph::filesystem::SERVER,
        &ceph::pool::POOL,
        &cpu_model::MODEL,
        &ha::GROUP,
        &ha::RESOURCE,
        &ha::RULE,
        &mapping::DIRECTORY,
        &mapping::PCI,
        &mapping::USB,
        &metrics::SERVER,
        &options::OPTIONS,
        &replication::JOB,
    ];
    engine::serve(&[&objects[..], &notifications::ALL.each_ref()].concat())
}

pub fn data_sources() -> Vec<ServedDataSource> {
    [
        acme::data_sources(),
        backup::data_sources(),
        ceph::data_sources(),
        ha::data_sources(),
        mapping::data_sources(),
        metrics::data_sources(),
        options::data_sources(),
        replication::data_sources(),
    ]
    .concat()
}
