//! A typed client for the Proxmox VE API.
//!
//! Every call goes through one pipeline in [`Client`]: login, a bound on requests in flight, and retries that never
//! repeat a write which may have happened. Every wait takes a [`Deadline`] and ends on cancellation.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use pve::guest::{GuestKind, PowerAction};
//! use pve::{CancellationToken, Client, Config, Credentials, Deadline, Refusal, Vmid};
//!
//! # async fn example() -> pve::Result<()> {
//! let config = Config::new("https://pve.example.com:8006/", Credentials::Token("ci@pve!a=SECRET".into()));
//! let vm = Client::new(config, CancellationToken::new())?.guest(GuestKind::Vm, "pve1", Vmid::new(100));
//! match vm.power(PowerAction::Start, Deadline::after(Duration::from_secs(60))).await {
//!     Err(error) if error.is(Refusal::AlreadyRunning) => println!("It was running."),
//!     result => drop(result?),
//! }
//! # Ok(())
//! # }
//! ```

#![deny(missing_docs)]

mod access;
mod client;
mod cluster;
mod codec;
mod config;
mod deprecated;
mod error;
pub mod guest;
pub mod network;
mod parent;
mod payload;
mod per_key;
mod refusal;
mod request;
mod secrets;
pub mod ssh;
pub mod storage;
mod task;
mod wait;

pub use client::{Client, MAX_REPLY_BYTES, Reply};
pub use cluster::{Node, Version};
pub use codec::{ParseError, PropertyString, Size, Slot, Upid, Vmid, VolumeId, latin1, lenient};
pub use config::{Config, Credentials, TlsVersion};
pub use error::{Error, Outcome, Result, root_cause};
pub use guest::handle::Guest;
pub use payload::Payload;
pub use per_key::PerKey;
pub use refusal::{Refusal, Subject, UnfreedDisk, tells_of_failed_node, tells_of_power_cut};
pub use request::{ApiPath, Method, Params, ToParam};
pub use secrets::{is_secret_parameter, without_url_secrets};
pub use task::{Finished, Task, TaskEnd, TaskFilter};
pub use tokio_util::sync::CancellationToken;
pub use wait::Deadline;
