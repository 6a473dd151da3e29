//! The resources that are an object at an API path.

mod access;
mod cluster;
mod firewall;
mod guests_and_files;
mod lifecycle;
mod node;
mod sdn;
mod storage;
