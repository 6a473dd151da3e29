//! A simulated Proxmox VE cluster in one process.
//!
//! ```
//! use pve_sim::{Options, Sim};
//! use serde_json::json;
//!
//! let sim = Sim::start(Options::default());
//! assert_eq!(sim.call("GET", "/version", json!({})).unwrap()["release"], "9.1");
//! // Run the program under test with `sim.env()`, then look at `sim.requests()`.
//! ```
//!
//! # Adding an area
//! An area is a module with a `routes` function, named once in `areas.rs`, and one field of [`State`].
//!
//! - [`api`]: the route table, the [`api::Call`] that a handler gets, and permissions.
//! - [`schema`]: parameter tables, formats and property strings.
//! - [`section`]: files of named sections, such as `storage.cfg`.
//! - [`error`]: failures, in Proxmox's words.
//! - [`cluster`]: the state, under one mutex. Never hold it across an `await`.
//! - [`task`]: background work with a UPID and a log.
//! - [`lock`]: file and storage locks, which wait and then time out.
//! - [`access`]: users, tokens, ACLs and pools, and who may do what.
//! - [`storage`]: storages and their volumes.

#![deny(missing_docs)]

pub mod access;
pub mod api;
mod areas;
pub mod ceph;
pub mod cluster;
pub mod datacenter;
mod deprecated;
pub mod error;
pub mod firewall;
pub mod guest;
pub mod ha;
pub mod http;
pub mod lock;
mod lxc;
pub mod network;
pub mod node;
pub mod qemu;
mod release;
pub mod schema;
pub mod sdn;
pub mod section;
pub mod settings;
mod sim;
pub mod ssh;
pub mod storage;
mod stored;
pub mod task;

pub use cluster::{Cluster, State, Version};
pub use error::{ApiError, Result};
pub use http::LoggedRequest;
pub use release::Release;
pub use settings::Settings;
pub use sim::{Options, Sim};
