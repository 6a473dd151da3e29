//! Starting, stopping and migrating a guest.
//!
//! For a guest that the HA manager is in charge of, these calls only file a request. [`TaskEnd::is_ha_request`] says
//! so, and [`Status::ha_state`] then shows what becomes of it.
//!
//! [`TaskEnd::is_ha_request`]: crate::TaskEnd::is_ha_request

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{GuestKind, HaState};
use crate::{Deadline, Finished, Guest, Method, Params, Result};

/// A guest's power state, and who has a hold on it.
#[derive(Clone, Debug, Deserialize)]
pub struct Status {
    status: String,
    #[serde(default)]
    ha: Value,
    #[serde(default)]
    lock: Option<String>,
}

impl Status {
    /// A paused guest counts as running.
    pub fn is_running(&self) -> bool {
        self.status == "running"
    }

    /// What holds the guest, such as `backup`.
    pub fn lock(&self) -> Option<&str> {
        self.lock.as_deref()
    }

    /// `None` unless the HA manager is in charge of the guest's power and node.
    pub fn ha_state(&self) -> Option<HaState> {
        HaState::of(&self.ha)
    }
}

/// A change of a guest's power.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PowerAction {
    /// Boot it, or wake it from hibernation.
    Start,
    /// Ask it to shut down. If it has not after this long, the call fails and the guest runs on.
    ShutDown(Duration),
    /// Cut the power.
    Stop,
}

/// Where and how a guest migrates.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MigrateOptions {
    /// The node to go to.
    pub node: String,
    /// Keep a VM running on the way. A container must be off.
    pub is_live: bool,
    /// For each storage that changes, the one that all its volumes go to. The HA manager ignores this.
    pub storages: BTreeMap<String, String>,
}

impl Guest {
    /// Reads the power state.
    pub async fn status(&self) -> Result<Status> {
        self.client.get(self.path("status/current"), ()).await
    }

    /// Starts or stops the guest.
    pub async fn power(&self, action: PowerAction, by: Deadline) -> Result<Finished> {
        let (route, patience) = match action {
            PowerAction::Start => ("status/start", None),
            PowerAction::ShutDown(patience) => ("status/shutdown", Some(patience.as_secs())),
            PowerAction::Stop => ("status/stop", None),
        };
        self.run(Method::Post, route, Params::new().with_opt("timeout", patience), by).await
    }

    /// Moves the guest to another node, with its local volumes. Those may get new names.
    pub async fn migrate(&self, options: &MigrateOptions, by: Deadline) -> Result<Finished> {
        let pairs = Vec::from_iter(options.storages.iter().map(|(from, to)| format!("{from}:{to}")));
        let pairs = Some(pairs.join(",")).filter(|pairs| !pairs.is_empty());
        let params = match self.kind {
            GuestKind::Vm => Params::new()
                .with("online", options.is_live)
                .with("with-local-disks", true)
                .with_opt("targetstorage", pairs),
            GuestKind::Container => Params::new().with_opt("target-storage", pairs),
        };
        self.run(Method::Post, "migrate", params.with("target", &options.node), by).await
    }
}
