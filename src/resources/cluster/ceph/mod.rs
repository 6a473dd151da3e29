//! Ceph: its pools, its file systems and its health.

pub mod filesystem;
pub mod pool;

use super::AUDIT;
use crate::context::ServedDataSource;
use crate::engine::Lookup;
use crate::table::kind::{Text, WORD_LIST};
use crate::table::{Attr, local, shown, sub};

#[rustfmt::skip]
const STATUS: &[Attr] = &[
    local("node_name", &Text, "The node to ask. By default, the one behind the endpoint."),
    shown("id", &Text, "fsid", "The Ceph cluster's id, which is also in `fsid`."),
    shown("fsid", &Text, "fsid", "The Ceph cluster's id."),
    sub("health_status", &Text, ("health", "status"), "Ceph's health, such as `HEALTH_OK`.").computed(),
    shown("quorum_names", &WORD_LIST, "quorum_names", "The monitors that are in quorum."),
];

pub fn data_sources() -> Vec<ServedDataSource> {
    let path = "/nodes/{node_name}/ceph/status|/cluster/ceph/status";
    vec![Lookup::at(path, STATUS, &["proxmox_ceph_status"], "Ceph's health.", AUDIT).serve()]
}
