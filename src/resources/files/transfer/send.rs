//! Sending content that is on this machine: through the API if it takes the type, else over SSH.

use pve::ssh::Transfer;
use pve::{Error, Outcome, Payload, Refusal};

use crate::resources::files::content::names::BY_API;
use crate::resources::files::lifecycle::content_record::ContentRecord;
use crate::resources::files::lifecycle::file_type::{TransferError, TransferJob, Transferred};

#[derive(Clone, Copy, Default)]
pub struct SshOptions {
    pub mode: Option<u32>,
    pub sftp: bool,
}

pub async fn send(job: &TransferJob<'_>, payload: &Payload, options: SshOptions) -> Result<Transferred, TransferError> {
    let content_type = job.volume.content_type().unwrap_or_default();
    let mut transferred = Transferred::default();
    if BY_API.contains(&content_type) {
        let upload = job.storage().upload(job.volume, payload, job.deadline).await;
        transferred.end = upload.map_err(|error| job.failure(&error, may_have_written(&error)))?;
    } else {
        let directory = &job.storage().directory(content_type).await.map_err(|error| job.failure(&error, false))?;
        let SshOptions { mode, sftp } = options;
        let transfer =
            Transfer { directory, file_name: job.volume.file_name(), payload, mode, sftp, deadline: job.deadline };
        job.client
            .ssh(job.node())
            .upload(transfer)
            .await
            .map_err(|failure| job.failure(&failure.error, failure.touched))?;
    }
    let sha256 = Some(payload.sha256().to_owned());
    transferred.content_record =
        ContentRecord { sha256, size: Some(payload.size()), mode: options.mode, ..ContentRecord::default() };
    Ok(transferred)
}

/// An upload's task checks the file, and then copies it over the old one.
fn may_have_written(error: &Error) -> bool {
    match error {
        Error::Task { .. } => !error.is(Refusal::ChecksumMismatch),
        _ => error.outcome() == Outcome::MayHaveHappened,
    }
}
