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
    /// Proxmox VE 8, which means 8.4.
    #[value(name = "8")]
    V8,
    /// Proxmox VE 9, which means 9.1 unless a release is named.
    #[default]
    #[value(name = "9")]
    V9,
}

/// One field for each area.
pub struct State {
    /// The major version that the cluster behaves like.
    pub version: Version,
    /// The simulator's delays.
    pub settings: Settings,
    pub(crate) costs: crate::settings::Costs,
    /// The cluster's members, and whether they have a quorum.
    pub nodes: Nodes,
    /// Users, roles, ACLs and pools.
    pub access: Access,
    /// Storages and their volumes.
    pub storage: Storages,
    /// Options, mappings and jobs of the whole cluster.
    pub datacenter: Datacenter,
    /// VMs and containers.
    pub guests: crate::guest::Guests,
    /// The firewall's rules and options, at every level.
    pub firewall: crate::firewall::Firewall,
    /// HA resources, groups and rules, and their manager.
    pub ha: crate::ha::Ha,
    /// Running and finished tasks.
    pub tasks: Tasks,
    /// Software-defined networking.
    pub sdn: crate::sdn::Sdn,
    /// Ceph's pools.
    pub ceph: crate::ceph::Ceph,
    /// The accounts, files and log of the SSH servers.
    pub ssh: Ssh,
    /// The rules that make requests go wrong.
    pub faults: Faults,
    /// The API requests that came over HTTP.
    pub requests: RequestLog,
}

impl State {
    /// The release of the first node, which serves the endpoint.
    pub fn release(&self) -> Release {
        self.nodes.members.first().map_or(self.version.into(), |node| node.host.release)
    }

    fn new(nodes: &[String], release: Release, settings: Settings) -> Self {
        let version = release.version();
        Self {
            version,
            settings,
            costs: Default::default(),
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
    /// The major version that the cluster behaves like.
    pub version: Version,
    release: Release,
}

impl Cluster {
    /// A cluster of the named nodes, without listeners. [`Sim::start`](crate::Sim::start) makes one that can be reached.
    pub fn new(nodes: &[String], version: Version, settings: Settings) -> Self {
        Self::running(nodes, version.into(), settings)
    }

    pub(crate) fn running(nodes: &[String], release: Release, settings: Settings) -> Self {
        let state = Arc::new(Mutex::new(State::new(nodes, release, settings)));
        Self { state, locks: Arc::default(), version: release.version(), release }
    }

    /// The release that the cluster behaves like.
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
