//! One module for each area of Proxmox. Each lists its own resources and data sources.

pub mod access;
pub mod api;
pub mod cluster;
pub mod files;
pub mod firewall;
pub mod guest;
pub mod network;
pub mod node;
pub mod sdn;
pub mod storage;

use crate::context::{ServedDataSource, ServedResource};

pub struct Area {
    /// The name of its module.
    pub name: &'static str,
    pub resources: fn() -> Vec<ServedResource>,
    pub data_sources: fn() -> Vec<ServedDataSource>,
}

/// An area may import only those that come before it.
pub const AREAS: &[Area] = &[
    Area { name: "files", resources: files::resources, data_sources: files::data_sources },
    Area { name: "guest", resources: guest::resources, data_sources: guest::data_sources },
    Area { name: "access", resources: access::resources, data_sources: access::data_sources },
    Area { name: "cluster", resources: cluster::resources, data_sources: cluster::data_sources },
    Area { name: "firewall", resources: firewall::resources, data_sources: Vec::new },
    Area { name: "network", resources: network::resources, data_sources: Vec::new },
    Area { name: "node", resources: node::resources, data_sources: node::data_sources },
    Area { name: "sdn", resources: sdn::resources, data_sources: sdn::data_sources },
    Area { name: "storage", resources: storage::resources, data_sources: Vec::new },
    Area { name: "api", resources: api::resources, data_sources: api::data_sources },
];
