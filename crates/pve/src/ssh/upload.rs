//! Writing a file on a node.
//!
//! Where it can, it writes under a hidden name, checks the result and renames it, so that a failure leaves the old
//! file whole. A sudo user may run only `tee` on the final name, so there a failure can leave half a file.

use futures_util::future::BoxFuture;
use russh_sftp::client::SftpSession;
use russh_sftp::protocol::FileAttributes;

use super::command::Command;
use super::{Shell, SshStep, Target};
use crate::{Deadline, Error, Outcome, Payload, Refusal, Result};

const CLEAN_UP_TIME: std::time::Duration = std::time::Duration::from_secs(5);
const SFTP_REQUEST_SECONDS: u64 = 60;

/// A file to write on a node.
#[derive(Clone, Copy)]
pub struct Transfer<'a> {
    /// The folder, as an absolute path.
    pub directory: &'a str,
    /// One path component.
    pub file_name: &'a str,
    /// The content.
    pub payload: &'a Payload,
    /// The permission bits, if they are to be set.
    pub mode: Option<u32>,
    /// SFTP cannot use sudo, so the user must be able to write to the folder.
    pub sftp: bool,
    /// When to give up.
    pub deadline: Deadline,
}

/// A transfer that failed.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct UploadError {
    /// What went wrong.
    #[source]
    pub error: Error,
    /// Whether the file under the final name may have been changed.
    pub touched: bool,
}

impl Transfer<'_> {
    fn path(&self) -> String {
        format!("{}/{}", self.directory, self.file_name)
    }

    /// Whether others may not read the file, and so may not read it on its way either.
    fn is_private(&self) -> bool {
        self.mode.is_some_and(|mode| mode & 0o044 != 0o044)
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.deadline.limit(&format!("the transfer of {}", self.file_name), work).await?
    }
}

fn untouched(error: Error) -> UploadError {
    UploadError { error, touched: false }
}

fn touched_if_sent(error: Error) -> UploadError {
    UploadError { touched: error.outcome() != Outcome::NeverSent, error }
}

impl Shell<'_> {
    /// Writes a file, and replaces any of that name.
    pub fn upload<'a>(&'a self, transfer: Transfer<'a>) -> BoxFuture<'a, Result<(), UploadError>> {
        Box::pin(self.upload_by_any_means(transfer))
    }

    async fn upload_by_any_means(&self, transfer: Transfer<'_>) -> Result<(), UploadError> {
        if matches!(transfer.file_name, "" | "." | "..") || transfer.file_name.contains('/') {
            return Err(untouched(Error::Invalid(format!("{:?} is not the name of a file", transfer.file_name))));
        }
        let staged = format!("{}/.ferrox-{:016x}", transfer.directory, fastrand::u64(..));
        if transfer.sftp {
            return self.upload_by_sftp(transfer, &staged).await;
        }
        // A file written through sudo belongs to root, and the user could not set its mode.
        if self.is_root() || transfer.mode.is_some() {
            return self.upload_staged(transfer, &staged).await;
        }
        match transfer.in_time(self.upload_through_sudo(transfer)).await {
            // The folder may be the user's own.
            Err(refusal @ Error::Ssh { step: SshStep::Sudo, .. }) => {
                self.upload_staged(transfer, &staged).await.map_err(|failure| UploadError { error: refusal, ..failure })
            }
            result => result.map_err(touched_if_sent),
        }
    }

    /// The digest of a file that the user may read.
    pub async fn sha256(&self, path: &str) -> Result<String> {
        let output = self.run(&["sha256sum", path], false).await?;
        // A login script may print first, and a backslash in front marks an escaped name.
        let line = output.lines().next_back().unwrap_or_default().trim_start_matches('\\');
        Ok(line.split_whitespace().next().unwrap_or_default().to_owned())
    }

    /// The permission bits of a file.
    pub async fn mode(&self, path: &str) -> Result<Option<u32>> {
        let output = self.run(&["stat", "-c%a", path], false).await?;
        Ok(output.lines().next_back().and_then(|mode| u32::from_str_radix(mode, 8).ok()))
    }

    async fn upload_through_sudo(&self, transfer: Transfer<'_>) -> Result<()> {
        let path = transfer.path();
        self.run_privileged(&["tee", &path], Some(transfer.payload)).await?;
        match self.verify(transfer, &path).await {
            Err(error) if error.is(Refusal::FileForbidden) => Ok(()),
            result => result,
        }
    }

    async fn upload_staged(&self, transfer: Transfer<'_>, staged: &str) -> Result<(), UploadError> {
        let tee = ["/usr/bin/tee", staged];
        let prepare = async {
            if transfer.is_private() {
                self.execute(Command { argv: &tee, input: Some(&Payload::from_bytes("")), sudo: false }).await?;
                self.run(&["chmod", "0600", staged], false).await?;
            }
            self.execute(Command { argv: &tee, input: Some(transfer.payload), sudo: false }).await?;
            self.verify(transfer, staged).await?;
            if let Some(mode) = transfer.mode {
                self.run(&["chmod", &format!("{mode:04o}"), staged], false).await?;
            }
            Ok(())
        };
        let result = match transfer.in_time(prepare).await {
            Ok(()) => {
                let rename = async { self.run(&["mv", "-fT", staged, &transfer.path()], false).await.map(drop) };
                transfer.in_time(rename).await.map_err(touched_if_sent)
            }
            Err(error) => Err(untouched(error)),
        };
        // Without a session there is nothing to remove, and no way to do it.
        let no_session = |error: &Error| matches!(error, Error::Ssh { .. }) && error.outcome() == Outcome::NeverSent;
        if result.as_ref().is_err_and(|failure| !no_session(&failure.error)) {
            let client = self.client.uncancellable();
            let remove = async { client.ssh(self.node).run(&["rm", "-f", staged], false).await };
            tokio::time::timeout(CLEAN_UP_TIME, remove).await.ok();
        }
        result
    }

    async fn verify(&self, transfer: Transfer<'_>, path: &str) -> Result<()> {
        if self.sha256(path).await? == transfer.payload.sha256() {
            return Ok(());
        }
        let cause = format!("what arrived of {} is not what was sent", transfer.file_name);
        Err(Target(format!("node {}", self.node)).error(SshStep::Transfer, cause))
    }

    async fn upload_by_sftp(&self, transfer: Transfer<'_>, staged: &str) -> Result<(), UploadError> {
        let (channel, lease) = self.open_channel().await.map_err(untouched)?;
        let no_sftp = |cause: String| untouched(lease.error(SshStep::OpenSession, format!("no SFTP: {cause}")));
        channel.request_subsystem(true, "sftp").await.map_err(|error| no_sftp(error.to_string()))?;
        let sftp = SftpSession::new(channel.into_stream()).await.map_err(|error| no_sftp(error.to_string()))?;
        sftp.set_timeout(SFTP_REQUEST_SECONDS);
        let path = transfer.path();
        let failed = |cause| lease.error(SshStep::Transfer, format!("{path}: {cause}"));
        let write = async { self.client.with_grace(write_by_sftp(&sftp, transfer, staged)).await?.map_err(failed) };
        let result = match transfer.in_time(write).await {
            Ok(()) => replace_by_sftp(&sftp, staged, &path).await.map_err(failed).map_err(touched_if_sent),
            Err(error) => Err(untouched(error)),
        };
        if result.is_err() {
            tokio::time::timeout(CLEAN_UP_TIME, sftp.remove_file(staged)).await.ok();
        }
        sftp.close().await.ok();
        result
    }
}

type SftpResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

async fn write_by_sftp(sftp: &SftpSession, transfer: Transfer<'_>, staged: &str) -> SftpResult {
    let mut file = sftp.create(staged).await?;
    let with_mode = |permissions| FileAttributes { permissions, ..FileAttributes::empty() };
    if transfer.is_private() {
        sftp.set_metadata(staged, with_mode(Some(0o600))).await?;
    }
    tokio::io::copy(&mut transfer.payload.open().await?, &mut file).await?;
    file.close().await?;
    let (arrived, sent) = (sftp.metadata(staged).await?.size.unwrap_or(0), transfer.payload.size());
    if arrived != sent {
        return Err(format!("{arrived} of {sent} bytes arrived").into());
    }
    if transfer.mode.is_some() {
        sftp.set_metadata(staged, with_mode(transfer.mode)).await?;
    }
    Ok(())
}

/// SFTP's rename does not overwrite, so the old file steps aside until the new one is in place.
async fn replace_by_sftp(sftp: &SftpSession, staged: &str, path: &str) -> SftpResult {
    if !sftp.try_exists(path).await? {
        return Ok(sftp.rename(staged, path).await?);
    }
    let old = format!("{staged}-old");
    sftp.rename(path, &old).await?;
    let replaced = sftp.rename(staged, path).await;
    if replaced.is_ok() {
        sftp.remove_file(&old).await.ok()
    } else {
        sftp.rename(&old, path).await.ok()
    };
    Ok(replaced?)
}
