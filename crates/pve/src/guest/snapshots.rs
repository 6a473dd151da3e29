//! A guest's snapshots.

use serde::Deserialize;
use serde_json::Value;

use crate::{Deadline, Finished, Guest, Method, Outcome, Params, Result, TaskEnd, lenient};

const ATTEMPTS: u32 = 4;

/// One entry of a guest's list of snapshots.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// Its name, which is unique within the guest.
    pub name: String,
    /// Its notes.
    #[serde(default, deserialize_with = "lenient::text")]
    pub description: String,
    /// When it was taken, in seconds since 1970.
    #[serde(default, rename = "snaptime", deserialize_with = "lenient::optional")]
    pub time: Option<u64>,
    /// Whether it holds the memory of a running VM.
    #[serde(default, rename = "vmstate", deserialize_with = "lenient::flag")]
    pub has_memory: bool,
    /// The snapshot that the guest came from.
    #[serde(default)]
    pub parent: Option<String>,
    /// `prepare` or `delete` for one whose task is running, or has broken off.
    #[serde(default, rename = "snapstate")]
    pub unfinished: Option<String>,
}

/// A snapshot to take.
#[derive(Clone, Copy, Debug, Default)]
pub struct SnapshotOptions<'a> {
    /// Its notes.
    pub description: Option<&'a str>,
    /// Save the memory too. Proxmox ignores this for a VM that is off, and refuses it for a container.
    pub with_memory: bool,
}

impl Guest {
    /// Its snapshots, oldest first.
    pub async fn snapshots(&self) -> Result<Vec<Snapshot>> {
        let mut snapshots: Vec<Snapshot> = self.client.get(self.path("snapshot"), ()).await?;
        snapshots.retain(|snapshot| snapshot.name != "current");
        snapshots.sort_by(|a, b| (a.time, &a.name).cmp(&(b.time, &b.name)));
        Ok(snapshots)
    }

    /// The snapshot of this name, if it has one.
    pub async fn snapshot(&self, name: &str) -> Result<Option<Snapshot>> {
        Ok(self.snapshots().await?.into_iter().find(|snapshot| snapshot.name == name))
    }

    /// Whether each of its volumes is on a storage, and in a format, that can take a snapshot.
    pub async fn can_snapshot(&self) -> Result<bool> {
        let reply: Value = self.client.get(self.path("feature"), Params::new().with("feature", "snapshot")).await?;
        Ok(lenient::as_bool(&reply["hasFeature"]) == Some(true))
    }

    /// Takes a snapshot. The name must be free, since a lost reply is settled by looking for it.
    pub async fn take_snapshot(&self, name: &str, options: SnapshotOptions<'_>, by: Deadline) -> Result<TaskEnd> {
        let params = Params::new()
            .with("snapname", name)
            .with_opt("description", options.description)
            .with_opt("vmstate", options.with_memory.then_some(true));
        let take = || self.run(Method::Post, "snapshot", params.clone(), by);
        self.until_snapshot(name, |found| found.is_some_and(|found| found.unfinished.is_none()), take, by).await
    }

    /// Deletes a snapshot, and with it any memory that it has saved.
    pub async fn delete_snapshot(&self, name: &str, by: Deadline) -> Result<TaskEnd> {
        let delete = || self.client.run_named_task(Method::Delete, self.path("snapshot").join(name), (), by);
        self.until_snapshot(name, |found| found.is_none(), delete, by).await
    }

    /// Replaces a snapshot's notes.
    pub async fn describe_snapshot(&self, name: &str, description: &str) -> Result<()> {
        let path = self.path("snapshot").join(name).join("config");
        self.client.put::<Value>(path, Params::new().with("description", description)).await.map(drop)
    }

    /// Cuts the power, and puts the disks and the config back. Only a snapshot with memory leaves the guest running.
    pub async fn roll_back(&self, name: &str, by: Deadline) -> Result<TaskEnd> {
        self.client.run_task(Method::Post, self.path("snapshot").join(name).join("rollback"), (), by).await
    }

    /// Sends a write again while the guest is locked, or while a lost reply turns out to have done nothing.
    async fn until_snapshot<F: Future<Output = Result<Finished>>>(
        &self,
        name: &str,
        is_done: fn(Option<Snapshot>) -> bool,
        write: impl Fn() -> F,
        by: Deadline,
    ) -> Result<TaskEnd> {
        let mut attempts = 1;
        loop {
            let error = match write().await {
                Ok(finished) => return Ok(finished.end),
                Err(error) => error,
            };
            let is_unclear = error.outcome() == Outcome::MayHaveHappened && error.is_transient();
            if attempts == ATTEMPTS || !(is_unclear || error.is_locked()) {
                return Err(error);
            }
            self.await_tasks(by).await?;
            if is_unclear && is_done(self.snapshot(name).await?) {
                return Ok(TaskEnd::default());
            }
            attempts += 1;
        }
    }
}
