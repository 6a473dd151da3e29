//! Finding, locking, loading and saving one guest.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use super::config::is_key;
use super::drive::drives;
use super::operations::resources;
use super::{Config, Guest, GuestKind};
use crate::api::Call;
use crate::lock::{LockGuard, Mode};
use crate::task::{self, Task};
use crate::{ApiError, Cluster, Result, State, fail, stored};

/// A guest as a call names it. One on another node, or of the other kind, does not exist under this name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Id {
    /// Whether the call is for a VM or a container.
    pub kind: GuestKind,
    /// The node on which the call expects the guest.
    pub node: String,
    /// The guest's number, which is unique in the cluster.
    pub vmid: u32,
}

/// `VM 100` or `CT 100`.
impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.kind.label(), self.vmid)
    }
}

impl Id {
    /// The guest in a call's path.
    pub fn of(kind: GuestKind, call: &Call) -> Self {
        Self { kind, node: call.node.clone(), vmid: call.params.number("vmid").unwrap_or_default() }
    }

    /// Another guest of the same kind on the same node.
    pub fn sibling(&self, vmid: u32) -> Self {
        Self { vmid, ..self.clone() }
    }

    fn missing(&self) -> ApiError {
        let (Self { node, vmid, .. }, directory) = (self, self.kind.pick("qemu-server", "lxc"));
        ApiError::failed(format!("Configuration file 'nodes/{node}/{directory}/{vmid}.conf' does not exist"))
    }

    /// The guest, or Proxmox's error for a missing configuration file.
    pub fn get<'a>(&self, state: &'a State) -> Result<&'a Guest> {
        state.guests.get(self.vmid).filter(|guest| guest.id == *self).ok_or_else(|| self.missing())
    }

    /// The guest to change, or Proxmox's error for a missing configuration file.
    pub fn get_mut<'a>(&self, state: &'a mut State) -> Result<&'a mut Guest> {
        resources::push_if_due(state);
        state.guests.all.get_mut(&self.vmid).filter(|guest| guest.id == *self).ok_or_else(|| self.missing())
    }

    /// Whether the guest exists and runs.
    pub fn is_running(&self, state: &State) -> bool {
        self.get(state).is_ok_and(|guest| guest.run.is_some())
    }

    /// Whether the guest runs, asked the way that fails for a missing VM with a text of its own.
    pub fn check_running(&self, state: &State) -> Result<bool> {
        if self.kind == GuestKind::Qemu && self.get(state).is_err() {
            fail!("unable to find configuration file for {self} on node '{}'", self.node);
        }
        Ok(self.is_running(state))
    }

    /// A copy of the configuration, whether or not the guest is locked.
    pub fn load(&self, state: &State) -> Result<Config> {
        Ok(self.get(state)?.config.clone())
    }

    /// Loads the configuration, and fails at once if it has a `lock` key.
    pub fn load_unlocked(&self, state: &State) -> Result<Config> {
        self.load_unless_locked(state, false)
    }

    /// A copy of the configuration. Fails if it has a `lock` key, unless `skip_lock` is set.
    pub fn load_unless_locked(&self, state: &State, skip_lock: bool) -> Result<Config> {
        let config = self.load(state)?;
        match config.get("lock") {
            Some(lock) if !skip_lock => fail!("{} is locked ({lock})", self.kind.label()),
            _ => Ok(config),
        }
    }

    /// Stores what a write of the file and a later read of it would give.
    pub fn save(&self, state: &mut State, mut config: Config) -> Result<()> {
        state.nodes.check_quorum()?;
        let mut keys = config.current.iter().chain(&config.pending).filter(|(key, _)| *key != "description");
        if let Some((key, _)) = keys.find(|(_, value)| value.contains(['\n', '\r'])) {
            fail!("unable to parse value of '{key}' - property contains a line feed");
        }
        let attached = drives(&config.current).chain(drives(&config.pending)).filter(|(key, _)| !is_key(key, "unused"));
        let attached: BTreeSet<_> = attached.map(|(_, drive)| drive.volume).collect();
        config.current.retain(|key, value| {
            *value = match (key.as_str(), self.kind) {
                ("description", GuestKind::Qemu) => stored::unless_false(value).trim_end().to_owned(),
                ("description", GuestKind::Lxc) => stored::comment_lines(value),
                // The parser of a VM's file takes the space after the colon for the value.
                (_, GuestKind::Qemu) if value.trim().is_empty() => " ".to_owned(),
                _ => stored::trimmed(value).to_owned(),
            };
            !(value.is_empty() || is_key(key, "unused") && attached.contains(value))
        });
        stored::reread(config.current.iter_mut().filter(|(key, _)| *key != "description").map(|(_, value)| value));
        self.get_mut(state)?.config = config;
        Ok(())
    }

    /// Loads the configuration, changes it and saves it, whether or not the guest is locked.
    pub fn edit(&self, state: &mut State, change: impl FnOnce(&mut Config)) -> Result<()> {
        let mut config = self.load(state)?;
        change(&mut config);
        self.save(state, config)
    }

    /// Deletes the configuration's `lock` key.
    pub fn remove_lock(&self, state: &mut State) -> Result<()> {
        self.edit(state, |config| drop(config.current.remove("lock")))
    }

    /// Adds a stopped guest. Fails without a quorum, or if the vmid is taken.
    pub fn create(&self, state: &mut State, config: Config) -> Result<()> {
        state.nodes.check_quorum()?;
        state.guests.check_unused(self.vmid)?;
        resources::push_if_due(state);
        let (counters, made_with) = Default::default();
        let id = self.clone();
        let guest = Guest { id, config, run: None, counters, cloud_init: None, is_ha_resource: false, made_with };
        state.guests.all.insert(self.vmid, guest);
        Ok(())
    }

    /// Drops the guest if it exists, and leaves its volumes.
    pub fn remove(&self, state: &mut State) {
        if self.get_mut(state).is_ok() {
            state.guests.all.remove(&self.vmid);
        }
    }

    fn lock_path(&self) -> String {
        match self.kind {
            GuestKind::Qemu => format!("/var/lock/qemu-server/lock-{}.conf", self.vmid),
            GuestKind::Lxc => format!("/run/lock/lxc/pve-config-{}.lock", self.vmid),
        }
    }

    /// Takes the file lock.
    pub async fn lock(&self, cluster: &Cluster) -> Result<LockGuard> {
        cluster.lock_file(&self.node, &self.lock_path()).await
    }

    /// Takes the file lock as a create or a clone does, which waits only a second.
    pub async fn lock_briefly(&self, cluster: &Cluster, mode: Mode) -> Result<LockGuard> {
        let wait = cluster.with(|state| state.settings.lock_timeout).min(Duration::from_secs(1));
        cluster.lock_file_within(&self.node, &self.lock_path(), mode, wait).await
    }

    /// Starts a task that holds the file lock throughout.
    pub fn spawn_locked<F>(
        self,
        state: &mut State,
        call: &Call,
        kind: &str,
        body: impl FnOnce(Task, Call, Id) -> F + Send + 'static,
    ) -> String
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let own_call = call.clone();
        task::spawn(state, call, kind, self.vmid, |task| async move {
            let _lock = self.lock(&task.cluster).await?;
            body(task, own_call, self).await
        })
    }
}
