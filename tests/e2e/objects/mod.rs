//! The resources that are an object at an API path.

mod access;
mod any_endpoint;
mod ceph;
mod cluster;
mod firewall;
mod guests_and_files;
mod lifecycle;
mod node;
mod node_disks;
mod notifications;
mod sdn;
mod storage;
