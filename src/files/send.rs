//! Sending content that is on this machine: through the API if it takes the type, else over SSH.

use pve::ssh::Transfer;
use pve::{Error, Outcome, Payload};

use super::ledger::Ledger;
use super::names::BY_API;
use super::supplier::{Delivery, Job, Setback};

#[derive(Clone, Copy, Default)]
pub struct SshOptions {
    pub mode: Option<u32>,
    pub sftp: bool,
}

pub async fn send(job: &Job<'_>, payload: &Payload, options: SshOptions) -> Result<Delivery, Setback> {
    let content_type = job.volume.content_type().unwrap_or_default();
    let mut delivery = Delivery::default();
    if BY_API.contains(&content_type) {
        let upload = job.storage().upload(job.volume, payload, job.deadline).await;
        delivery.end = upload.map_err(|error| job.setback(&error, may_have_written(&error)))?;
    } else {
        let directory = &job.storage().directory(content_type).await.map_err(|error| job.setback(&error, false))?;
        let SshOptions { mode, sftp } = options;
        let transfer =
            Transfer { directory, file_name: job.volume.file_name(), payload, mode, sftp, deadline: job.deadline };
        job.client
            .ssh(job.node())
            .upload(transfer)
            .await
            .map_err(|failure| job.setback(&failure.error, failure.touched))?;
    }
    let sha256 = Some(payload.sha256().to_owned());
    delivery.ledger = Ledger { sha256, size: Some(payload.size()), mode: options.mode, ..Ledger::default() };
    Ok(delivery)
}

/// An upload's task checks the file, and then copies it over the old one.
fn may_have_written(error: &Error) -> bool {
    match error {
        Error::Task { .. } => !error.says("checksum mismatch"),
        _ => error.outcome() == Outcome::MayHaveHappened,
    }
}
