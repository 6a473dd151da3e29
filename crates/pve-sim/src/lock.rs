//! Locks that behave like `flock`: they wait, then give up, and are released when the guard is dropped.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

use crate::{ApiError, Cluster, Result};

/// Whether others can hold a lock at the same time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Nobody else can, as for a writer.
    Exclusive,
    /// Other shared holders can, as for readers.
    Shared,
}

/// Kept apart from the state, so that a guard may be dropped while the state is locked.
#[derive(Default)]
pub(crate) struct Locks {
    held: Mutex<HashMap<String, (Mode, usize)>>,
    released: Notify,
}

/// A lock that is held until this is dropped.
#[must_use = "the lock is released when the guard is dropped"]
pub struct LockGuard {
    locks: Arc<Locks>,
    key: String,
}

impl Locks {
    fn held(&self) -> MutexGuard<'_, HashMap<String, (Mode, usize)>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn try_take(&self, key: &str, mode: Mode) -> bool {
        let mut held = self.held();
        let (current, holders) = held.entry(key.to_owned()).or_insert((mode, 0));
        let free = *holders == 0 || (*current == Mode::Shared && mode == Mode::Shared);
        *holders += usize::from(free);
        free
    }

    async fn take(self: &Arc<Self>, key: String, mode: Mode, wait: Duration) -> Option<LockGuard> {
        let acquire = async {
            loop {
                let released = self.released.notified();
                if self.try_take(&key, mode) {
                    return;
                }
                released.await;
            }
        };
        tokio::time::timeout(wait, acquire).await.ok()?;
        Some(LockGuard { locks: self.clone(), key })
    }
}

impl Drop for LockGuard {
    fn drop(&mut self) {
        let mut held = self.locks.held();
        match held.get_mut(&self.key) {
            Some((_, holders)) if *holders > 1 => *holders -= 1,
            _ => drop(held.remove(&self.key)),
        }
        self.locks.released.notify_waiters();
    }
}

impl Cluster {
    /// Locks a file of one node exclusively, waiting as long as `lock_timeout` says.
    pub async fn lock_file(&self, node: &str, path: &str) -> Result<LockGuard> {
        let wait = self.with(|state| state.settings.lock_timeout);
        self.lock_file_within(node, path, Mode::Exclusive, wait).await
    }

    /// Locks a file on a node, or fails with Proxmox's time-out error after `wait`.
    pub async fn lock_file_within(&self, node: &str, path: &str, mode: Mode, wait: Duration) -> Result<LockGuard> {
        let guard = self.locks.take(format!("{node}:{path}"), mode, wait).await;
        guard.ok_or_else(|| ApiError::failed(format!("can't lock file '{path}' - got timeout")))
    }

    /// Takes a cluster-wide lock such as `file-user_cfg`, which needs quorum.
    pub async fn lock_cluster(&self, id: &str) -> Result<LockGuard> {
        let refusal = |why: &str| ApiError::failed(format!("cfs-lock '{id}' error: {why}"));
        let (quorate, wait) = self.with(|state| (state.nodes.quorate, state.settings.lock_timeout));
        if !quorate {
            return Err(refusal("no quorum!"));
        }
        self.locks.take(id.to_owned(), Mode::Exclusive, wait).await.ok_or_else(|| refusal("got lock request timeout"))
    }

    /// The lock to hold while a volume is allocated, linked or freed.
    pub async fn lock_storage(&self, node: &str, storage: &str) -> Result<LockGuard> {
        if self.with(|state| state.storage.config(storage).map(|config| config.shared))? {
            self.lock_cluster(&format!("storage-{storage}")).await
        } else {
            self.lock_file(node, &format!("/var/lock/pve-manager/pve-storage-{storage}")).await
        }
    }
}
