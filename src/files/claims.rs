//! Keeps the resources of one run from undoing each other's files.
//!
//! With `create_before_destroy`, or when a resource gets a new address, one resource writes a file and another then
//! deletes "its" file of the same name.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use pve::VolumeId;
use tokio::sync::OwnedMutexGuard;

/// A file, with its node if the storage is not shared.
type Place = (VolumeId, Option<String>);

#[derive(Default)]
pub struct Claims(Mutex<HashMap<Place, Arc<tokio::sync::Mutex<Claim>>>>);

#[derive(Default)]
pub(super) struct Claim {
    pub is_written: bool,
}

impl Claims {
    /// Waits until nobody else in this run is writing or deleting the file.
    pub(super) async fn hold(&self, volume: &VolumeId, node: &str, is_shared: bool) -> OwnedMutexGuard<Claim> {
        let place = (volume.clone(), (!is_shared).then(|| node.to_owned()));
        let claim = Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(place).or_default());
        claim.lock_owned().await
    }
}
