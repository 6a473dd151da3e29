//! Having a node fetch a file. Proxmox neither overwrites nor renames, so new content under an old name takes two
//! fetches: one under a trial name, to prove the source, and one after the old file is deleted.

use std::time::Duration;

use pve::{Deadline, Outcome, TaskEnd, VolumeId};

use crate::resources::files::lifecycle::file_type::{Occupant, TransferError, TransferJob};

/// The same in every run, so that what an interrupted one left is found.
const TRIAL_PREFIX: &str = "ferrox-trial-";
const CLEAN_UP_TIME: Duration = Duration::from_secs(30);

pub async fn fetch<F>(job: &TransferJob<'_>, fetch_as: impl Fn(VolumeId) -> F) -> Result<TaskEnd, TransferError>
where
    F: Future<Output = pve::Result<TaskEnd>>,
{
    let is_taken = job.occupant != Occupant::None;
    if is_taken {
        prove(job, &fetch_as).await.map_err(|error| {
            let mut failure = job.failure(&error, false);
            failure.diagnostic.detail.push_str("\n\nThe stored file is as it was.");
            failure
        })?;
        let deleted = job.storage().delete(job.volume, job.deadline).await;
        deleted.map_err(|error| job.failure(&error, error.outcome() == Outcome::MayHaveHappened))?;
    }
    // A fetch that we stop waiting for goes on, and its file is then ours.
    let fetched = fetch_as(job.volume.clone()).await;
    fetched.map_err(|error| job.failure(&error, is_taken || error.outcome() == Outcome::MayHaveHappened))
}

async fn prove<F>(job: &TransferJob<'_>, fetch_as: impl Fn(VolumeId) -> F) -> pve::Result<()>
where
    F: Future<Output = pve::Result<TaskEnd>>,
{
    let (storage, content_type) = (job.volume.storage(), job.volume.content_type().unwrap_or_default());
    let trial = VolumeId::parse(&format!("{storage}:{content_type}/{TRIAL_PREFIX}{}", job.volume.file_name()))?;
    if job.storage().find(&trial).await?.is_some() {
        job.storage().delete(&trial, job.deadline).await?;
    }
    fetch_as(trial.clone()).await?;
    let client = job.client.uncancellable();
    client.storage(job.node(), storage).delete(&trial, Deadline::after(CLEAN_UP_TIME)).await.map(drop)
}
