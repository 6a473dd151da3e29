//! Keeps the resources of one run from undoing each other's files.
//!
//! With `create_before_destroy`, or when a resource gets a new address, one resource writes a file and another then
//! deletes "its" file of the same name. If an apply fails in between, that comes only in a later run.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use pve::{Client, Deadline, PerKey, VolumeId};
use tokio::sync::OwnedMutexGuard;

/// A file, with its node if the storage is not shared.
type Place = (VolumeId, Option<String>);

#[derive(Default)]
pub struct FileLocks(PerKey<Place, tokio::sync::Mutex<FileLock>>);

#[derive(Default)]
pub struct FileLock {
    pub is_written: bool,
}

impl FileLocks {
    /// Waits until nobody else in this run is writing or deleting the file.
    pub async fn hold(&self, volume: &VolumeId, node: &str, is_shared: bool) -> OwnedMutexGuard<FileLock> {
        let place = (volume.clone(), (!is_shared).then(|| node.to_owned()));
        self.0.get(place).lock_owned().await
    }
}

/// How long the refresh of one resource waits for that of another, which the CLI makes at about the same time.
const PATIENCE: Duration = Duration::from_secs(2);

/// By file and node, the latest transfer among the resources that this run has refreshed.
#[derive(Default)]
pub struct LatestTransfers(PerKey<(VolumeId, String), AtomicU64>);

impl LatestTransfers {
    pub fn note(&self, volume: &VolumeId, node: &str, written_at: u64) {
        self.0.get((volume.clone(), node.to_owned())).fetch_max(written_at, Ordering::SeqCst);
    }

    pub async fn has_later(&self, client: &Client, volume: &VolumeId, node: &str, written_at: u64) -> bool {
        let latest = self.0.get((volume.clone(), node.to_owned()));
        let probe = || async { Ok((latest.load(Ordering::SeqCst) > written_at).then_some(())) };
        client.poll(Deadline::after(PATIENCE), "another resource", probe).await.is_ok()
    }
}
