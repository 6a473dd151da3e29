//! A typed client for the Proxmox VE API.
//!
//! Every call goes through one pipeline in [`Client`]: login, a bound on requests in flight, and retries that never
//! repeat a write which may have happened. Every wait takes a [`Deadline`] and ends on cancellation.

mod client;
mod cluster;
mod codec;
mod config;
mod error;
pub mod guest;
pub mod network;
mod parent;
mod payload;
mod per_key;
mod race;
mod request;
pub mod ssh;
pub mod storage;
mod task;
mod wait;

pub use client::{Client, MAX_REPLY_BYTES, Reply};
pub use cluster::{Node, Version};
pub use codec::{ParseError, PropertyString, Size, Upid, VolumeId, latin1, lenient};
pub use config::{Config, Credentials, TlsVersion};
pub use error::{Error, Outcome, Result, root_cause};
pub use payload::Payload;
pub use per_key::PerKey;
pub use request::{ApiPath, Method, Params, ToParam};
pub use task::{Task, TaskEnd, TaskFilter};
pub use tokio_util::sync::CancellationToken;
pub use wait::Deadline;
