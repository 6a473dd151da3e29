//! VMs and containers.

pub mod agent;
pub mod cloud_init;
mod directory;
mod ha;

use std::fmt;

use serde::Deserialize;
use serde_json::Value;

pub use directory::{Directory, Listed, Whereabouts};
pub use ha::HaState;

use crate::{ApiPath, Client, Deadline, Method, Params, Result, TaskEnd, TaskFilter, path};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GuestKind {
    Vm,
    Container,
}

impl GuestKind {
    /// Its name in paths and lists.
    pub fn api_name(self) -> &'static str {
        match self {
            Self::Vm => "qemu",
            Self::Container => "lxc",
        }
    }

    /// The type of the task that does `verb`, such as `qmclone`.
    pub fn task_type(self, verb: &str) -> String {
        format!("{}{verb}", if self == Self::Vm { "qm" } else { "vz" })
    }
}

impl fmt::Display for GuestKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Vm { "VM" } else { "container" })
    }
}

/// The address of a guest, which may or may not be there.
#[derive(Clone, Debug)]
pub struct Guest {
    pub client: Client,
    pub kind: GuestKind,
    pub node: String,
    pub vmid: u32,
}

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

impl fmt::Display for Guest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.vmid)
    }
}

impl Guest {
    pub fn on(&self, node: &str) -> Self {
        Self { node: node.to_owned(), ..self.clone() }
    }

    /// The same guest, for the last calls after an interruption.
    pub fn uncancellable(&self) -> Self {
        Self { client: self.client.uncancellable(), ..self.clone() }
    }

    /// The guest's own path with a fixed tail, such as `status/start`.
    pub fn path(&self, tail: &'static str) -> ApiPath {
        let own = path!("nodes", self.node, self.kind.api_name(), self.vmid);
        tail.split('/').filter(|segment| !segment.is_empty()).fold(own, |path, segment| path.join(segment))
    }

    /// Shows pending values as if they were in force.
    pub async fn config(&self) -> Result<Value> {
        self.client.get(self.path("config"), ()).await
    }

    pub async fn status(&self) -> Result<Status> {
        self.client.get(self.path("status/current"), ()).await
    }

    /// The keys whose change waits for the next start.
    pub async fn pending_keys(&self) -> Result<Vec<String>> {
        let entries: Vec<Value> = self.client.get(self.path("pending"), ()).await?;
        let waiting = entries.iter().filter(|entry| entry.get("pending").or(entry.get("delete")).is_some());
        Ok(waiting.filter_map(|entry| entry.get("key")?.as_str().map(str::to_owned)).collect())
    }

    pub async fn run(&self, method: Method, tail: &'static str, params: Params, deadline: Deadline) -> Result<TaskEnd> {
        self.client.run_task(method, self.path(tail), params, deadline).await
    }

    /// Waits for the tasks that may hold the guest now, whatever their end. Tells whether there were any.
    pub async fn await_tasks(&self, deadline: Deadline) -> Result<bool> {
        let mut tasks = self.client.active_tasks(&self.node, TaskFilter::default()).await?;
        let vmid = self.vmid.to_string();
        // A backup of several guests has no id, and a console stays open for as long as someone looks at it.
        tasks.retain(|task| match task.upid.kind() {
            "vzdump" => task.upid.id().is_empty() || task.upid.id() == vmid,
            kind => task.upid.id() == vmid && !kind.ends_with("proxy"),
        });
        self.client.outwait(&tasks, deadline).await?;
        Ok(!tasks.is_empty())
    }
}
