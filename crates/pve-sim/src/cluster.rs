//! The cluster and everything that it holds.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::Release;
use crate::access::Access;
use crate::datacenter::Datacenter;
use crate::http::RequestLog;
use crate::http::faults::Faults;
use crate::lock::Locks;
use crate::node::Nodes;
use crate::settings::Settings;
use crate::ssh::Ssh;
use crate::storage::Storages;
use crate::task::Tasks;

/// The major version of Proxmox VE to behave like. A [`Release`] is more exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Version {
    #[value(name = "8")]
    V8,
    #[default]
    #[value(name = "9")]
    V9,
}

/// One field for each area.
pub struct State {
    pub version: Version,
    pub settings: Settings,
    pub nodes: Nodes,
    pub access: Access,
    pub storage: Storages,
    pub datacenter: Datacenter,
    pub guests: crate::guest::Guests,
    pub firewall: crate::firewall::Firewall,
    pub ha: crate::ha::Ha,
    pub tasks: Tasks,
    pub sdn: crate::sdn::Sdn,
    pub ceph: crate::ceph::Ceph,
    pub ssh: Ssh,
    pub faults: Faults,
    pub requests: RequestLog,
}

impl State {
    pub fn release(&self) -> Release {
        self.nodes.members.first().map_or(self.version.into(), |node| node.host.release)
    }

    fn new(nodes: &[String], release: Release, settings: Settings) -> Self {
        let version = release.version();
        Self {
            version,
            settings,
            nodes: Nodes::running(nodes, release),
            access: Access::new(version),
            storage: Storages::standard(),
            datacenter: Datacenter::default(),
            guests: Default::default(),
            firewall: Default::default(),
            ha: Default::default(),
            tasks: Tasks::default(),
            sdn: Default::default(),
            ceph: Default::default(),
            ssh: Ssh::default(),
            faults: Faults::default(),
            requests: RequestLog::default(),
        }
    }
}

/// A handle on the cluster, cheap to clone.
#[derive(Clone)]
pub struct Cluster {
    state: Arc<Mutex<State>>,
    pub(crate) locks: Arc<Locks>,
    pub version: Version,
    release: Release,
}

impl Cluster {
    pub fn new(nodes: &[String], version: Version, settings: Settings) -> Self {
        Self::running(nodes, version.into(), settings)
    }

    pub(crate) fn running(nodes: &[String], release: Release, settings: Settings) -> Self {
        let state = Arc::new(Mutex::new(State::new(nodes, release, settings)));
        Self { state, locks: Arc::default(), version: release.version(), release }
    }

    pub fn release(&self) -> Release {
        self.release
    }

    /// Locks the state. The mutex is not re-entrant: a handler that was given `&mut State` must use that.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `action` on the state; unlike a guard, this cannot end up held across an `await`.
    pub fn with<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        action(&mut self.state())
    }
}

/// Seconds since the epoch.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

/// A random version 4 UUID.
pub fn random_uuid() -> String {
    let digits = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-a{}-{}", &digits[..8], &digits[8..12], &digits[13..16], &digits[17..20], &digits[20..])
}

/// The digest that Proxmox gives for a configuration file.
pub fn sha1_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA1_FOR_LEGACY_USE_ONLY, bytes.as_ref()))
}
