//! Keeps the resources of one run from undoing each other's files.
//!
//! With `create_before_destroy`, or when a resource gets a new address, one resource writes a file and another then
//! deletes "its" file of the same name.

use pve::{PerKey, VolumeId};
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
