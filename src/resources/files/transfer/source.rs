//! A path or a URL, made ready to be sent.

use std::path::{Path, PathBuf};

use pve::{Deadline, Payload};
use tempfile::TempPath;
use tfplug::Diagnostic;

use super::send::{SshOptions, send};
use crate::context::Context;
use crate::resources::files::content::unpack;
use crate::resources::files::content::web::{self, Stamp, Web};
use crate::resources::files::lifecycle::file_type::{TransferError, TransferJob, Transferred};

#[derive(Clone, Copy)]
pub enum Location<'a> {
    Path(&'a str),
    Url(Web<'a>),
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub location: Location<'a>,
    /// The algorithm and the digest, of the bytes before unpacking.
    pub checksum: Option<(&'a str, &'a str)>,
    pub is_packed: bool,
}

/// A source on this machine's disk.
pub struct Local {
    pub payload: Payload,
    pub stamp: Stamp,
    path: PathBuf,
    _scratch: Option<TempPath>,
}

impl Local {
    async fn open(path: PathBuf, stamp: Stamp, scratch: Option<TempPath>) -> Result<Self, String> {
        let payload = Payload::from_file(path.clone()).await.map_err(unreadable)?;
        Ok(Self { stamp: Stamp { size: Some(payload.size()), ..stamp }, payload, path, _scratch: scratch })
    }
}

fn unreadable(error: std::io::Error) -> String {
    format!("It cannot be read: {error}")
}

/// Ends `work` at the deadline, and when the run is interrupted.
pub async fn in_time<T>(
    context: &Context,
    deadline: Deadline,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    let stop = context.client().map(|client| client.cancellation().clone()).unwrap_or_default();
    match stop.run_until_cancelled(deadline.limit("", work)).await {
        Some(Ok(result)) => result,
        Some(Err(_)) => Err("It took too long".to_owned()),
        None => Err("The run was interrupted".to_owned()),
    }
}

impl Source<'_> {
    pub fn shown(&self) -> String {
        match self.location {
            Location::Path(path) => path.to_owned(),
            Location::Url(web) => web::shown(web.url),
        }
    }

    /// What can be told without reading the content.
    pub async fn stamp(&self) -> Result<Stamp, String> {
        match self.location {
            Location::Url(web) => web.stamp().await,
            Location::Path(path) => {
                let about = tokio::fs::metadata(path).await.map_err(unreadable)?;
                let modified = about.modified().ok().filter(|time| *time >= std::time::UNIX_EPOCH);
                let modified = modified.map(|time| humantime::format_rfc3339_seconds(time).to_string());
                Ok(Stamp { size: Some(about.len()), modified, etag: None })
            }
        }
    }

    /// The bytes as they are published, checked against the checksum.
    pub async fn get(&self, scratch: &Path) -> Result<Local, String> {
        let local = match self.location {
            Location::Path(path) => Local::open(path.into(), self.stamp().await?, None).await?,
            Location::Url(web) => {
                let (file, stamp) = web.save(scratch).await?;
                Local::open(file.to_path_buf(), stamp, Some(file)).await?
            }
        };
        let Some((algorithm, expected)) = self.checksum else { return Ok(local) };
        let actual = match algorithm {
            "sha256" => local.payload.sha256().to_owned(),
            _ => unpack::checksum(&local.path, algorithm).await.map_err(unreadable)?,
        };
        if !actual.eq_ignore_ascii_case(expected.trim()) {
            return Err(format!("Its {algorithm} digest is {actual}, but checksum is {expected}"));
        }
        Ok(local)
    }

    pub async fn send(&self, job: &TransferJob<'_>, options: SshOptions) -> Result<Transferred, TransferError> {
        let scratch = &job.context.behaviour.tmp_dir;
        let prepare = async {
            let local = self.get(scratch).await?;
            if !self.is_packed {
                return Ok((local, None));
            }
            let file = unpack::unpack(&local.path, scratch).await?;
            let unpacked = Local::open(file.to_path_buf(), Stamp::default(), Some(file)).await?;
            Ok((Local { stamp: local.stamp, ..unpacked }, Some(local.payload.sha256().to_owned())))
        };
        let (local, packed_sha256) = in_time(job.context, job.deadline, prepare).await.map_err(|cause| {
            Diagnostic::error(format!("Could not use {}", self.shown()), format!("{cause}. Nothing was sent."))
        })?;
        let mut transferred = send(job, &local.payload, options).await?;
        (transferred.content_record.packed_sha256, transferred.content_record.stamp) =
            (packed_sha256, Some(local.stamp.clone()));
        Ok(transferred)
    }
}
