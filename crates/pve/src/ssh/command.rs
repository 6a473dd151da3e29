//! Running a command, with its arguments quoted.

use crate::guest::exec::Exit;
use crate::refusal::is_sudo_refusal;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};

use super::{Shell, SshStep, Target};
use crate::{Error, Payload, Result};

/// All that users' sudoers files allow. The paths matter: sudoers matches on them, and `/usr/sbin` is not on the
/// `PATH` of an ordinary user.
const PRIVILEGED_PROGRAMS: [&str; 7] = [
    "/usr/bin/base64",
    "/usr/bin/flock",
    "/usr/sbin/pct",
    "/usr/sbin/pvesm",
    "/usr/sbin/qm",
    "/usr/bin/tee",
    "/usr/bin/sed",
];

/// Of longer output, the end is kept.
const MAX_OUTPUT_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Command<'a> {
    pub argv: &'a [&'a str],
    pub input: Option<&'a Payload>,
    pub sudo: bool,
}

impl Command<'_> {
    fn line(&self) -> Result<String> {
        let words = shlex::try_join(self.argv.iter().copied())
            .map_err(|_| Error::Invalid("the argument of a command cannot hold a NUL character".into()))?;
        let prefix = if self.sudo { "sudo -n " } else { "" };
        // `tee` would send all of its input back.
        let suffix = if self.argv.first().is_some_and(|program| program.ends_with("tee")) { " >/dev/null" } else { "" };
        Ok(format!("{prefix}{words}{suffix}"))
    }
}

#[derive(Default)]
struct Output {
    status: Option<u32>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

/// Closes a channel whose command nobody waits for any more. The server allows only so many on a connection.
struct Closing(Arc<ChannelWriteHalf<Msg>>);

impl Drop for Closing {
    fn drop(&mut self) {
        let writer = Arc::clone(&self.0);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { writer.close().await.ok() });
        }
    }
}

impl Shell<'_> {
    /// Runs a command and returns what it printed. It has no time limit of its own: see [`crate::Deadline::limit`].
    ///
    /// A `privileged` command goes through `sudo` unless the user is root. It must be `base64`, `flock`, `pct`,
    /// `pvesm`, `qm`, `sed` or `tee`.
    pub async fn run(&self, argv: &[&str], privileged: bool) -> Result<String> {
        if privileged {
            self.run_privileged(argv, None).await
        } else {
            self.execute(Command { argv, input: None, sudo: false }).await
        }
    }

    /// Adds to the end of a file that only root may write.
    pub async fn append(&self, path: &str, content: &Payload) -> Result<()> {
        self.run_privileged(&["tee", "-a", path], Some(content)).await.map(drop)
    }

    pub(super) async fn run_privileged(&self, argv: &[&str], input: Option<&Payload>) -> Result<String> {
        self.execute(Command { argv: &with_full_path(argv)?, input, sudo: !self.is_root() }).await
    }

    /// Runs a privileged command whose failure is a result.
    pub(crate) async fn run_to_its_exit(&self, argv: &[&str], input: Option<&Payload>) -> Result<Exit> {
        self.exchange(Command { argv: &with_full_path(argv)?, input, sudo: !self.is_root() }).await
    }

    pub(super) async fn execute(&self, command: Command<'_>) -> Result<String> {
        let exit = self.exchange(command).await?;
        let (node, program) = (self.node.to_owned(), command.argv.first().copied().unwrap_or_default().to_owned());
        match u32::try_from(exit.code).unwrap_or(u32::MAX) {
            0 => Ok(exit.stdout),
            status => Err(Error::Command { node, program, status, output: exit.last_words() }),
        }
    }

    /// Boxed, so that russh's types stay out of each caller's future.
    fn exchange<'a>(&'a self, command: Command<'a>) -> BoxFuture<'a, Result<Exit>> {
        Box::pin(self.converse(command))
    }

    async fn converse(&self, command: Command<'_>) -> Result<Exit> {
        let line = command.line()?;
        let input = match command.input {
            Some(payload) => Some(payload.open().await?),
            None => None,
        };
        let step = if input.is_some() { SshStep::Transfer } else { SshStep::Run };
        let (channel, lease) = self.open_channel().await?;
        tracing::debug!(node = self.node, program = command.argv.first(), sudo = command.sudo, "running over SSH");
        let (mut reader, writer) = channel.split();
        let writer = Arc::new(writer);
        let _closing = Closing(Arc::clone(&writer));
        let feed = async {
            // A command that ends early breaks the pipe, and its own output says why.
            let send = async {
                // Proxmox's commands decode their arguments by the locale, and a node's own may be ASCII.
                writer.set_env(false, "LC_ALL", "C.UTF-8").await?;
                writer.exec(true, line).await?;
                if let Some(input) = input {
                    writer.data(input).await?;
                }
                writer.eof().await
            };
            if send.await.is_err() {
                writer.eof().await.ok();
            }
            std::future::pending().await
        };
        let run = async {
            tokio::select! {
                output = collect(&mut reader) => output,
                never = feed => never,
            }
        };
        let output = self.client.with_grace(run).await;
        writer.close().await.ok();
        self.judge(command, output?, &lease.connection.target, step)
    }

    fn judge(&self, command: Command<'_>, output: Output, target: &Target, step: SshStep) -> Result<Exit> {
        let program = command.argv.first().copied().unwrap_or_default().to_owned();
        let status =
            output.status.ok_or_else(|| target.error(step, format!("the session ended before {program} did")))?;
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let exit = Exit { code: status.into(), stdout, stderr };
        let said = exit.last_words();
        if command.sudo && is_sudo_refusal(status, &said) {
            let user = &self.config().username;
            return Err(
                target.error(SshStep::Sudo, format!("user {user} may not run {program} without a password: {said}"))
            );
        }
        Ok(exit)
    }
}

fn with_full_path<'a>(argv: &[&'a str]) -> Result<Vec<&'a str>> {
    let (name, arguments) = argv.split_first().unwrap_or((&"", &[]));
    let program = PRIVILEGED_PROGRAMS
        .into_iter()
        .find(|path| path == name || path.rsplit('/').next() == Some(name))
        .ok_or_else(|| Error::Invalid(format!("{name:?} is not a command that may be run as root")))?;
    Ok([&[program], arguments].concat())
}

async fn collect(reader: &mut ChannelReadHalf) -> Output {
    let mut output = Output::default();
    while let Some(message) = reader.wait().await {
        match message {
            ChannelMsg::Data { data } => keep_end(&mut output.stdout, &data),
            ChannelMsg::ExtendedData { data, .. } => keep_end(&mut output.stderr, &data),
            ChannelMsg::ExitStatus { exit_status } => output.status = Some(exit_status),
            ChannelMsg::Failure | ChannelMsg::Close => break,
            _ => {}
        }
    }
    output
}

fn keep_end(buffer: &mut Vec<u8>, more: &[u8]) {
    buffer.extend_from_slice(more);
    if buffer.len() > 2 * MAX_OUTPUT_BYTES {
        buffer.drain(..buffer.len() - MAX_OUTPUT_BYTES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_stay_text() {
        let argv = ["/usr/sbin/qm", "a b", "$(reboot)", "it's", "`x`;y", "line\nbreak", ""];
        let line = Command { argv: &argv, input: None, sudo: false }.line().unwrap();
        assert_eq!(shlex::split(&line).unwrap(), argv);
        assert!(line.contains("'$(reboot)'"), "{line}");
    }
}
