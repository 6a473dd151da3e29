//! Running a command, with its arguments quoted.

use crate::refusal::is_sudo_refusal;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};

use super::{Shell, SshStep, Target};
use crate::{Error, Payload, Result};

/// All that users' sudoers files allow. The paths matter: sudoers matches on them, and `/usr/sbin` is not on the
/// `PATH` of an ordinary user.
const PRIVILEGED_PROGRAMS: [&str; 4] = ["/usr/sbin/pvesm", "/usr/sbin/qm", "/usr/bin/tee", "/usr/bin/sed"];

/// Of longer output, the end is kept.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
const ERROR_LINES: usize = 8;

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
        // The only command that is given input is `tee`, which would send all of it back.
        let suffix = if self.input.is_some() { " >/dev/null" } else { "" };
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
    /// A `privileged` command goes through `sudo` unless the user is root. It must be `pvesm`, `qm`, `tee` or `sed`.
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
        let (name, arguments) = argv.split_first().unwrap_or((&"", &[]));
        let program = PRIVILEGED_PROGRAMS
            .into_iter()
            .find(|path| path == name || path.rsplit('/').next() == Some(name))
            .ok_or_else(|| Error::Invalid(format!("{name:?} is not a command that may be run as root")))?;
        let argv = [&[program], arguments].concat();
        self.execute(Command { argv: &argv, input, sudo: !self.is_root() }).await
    }

    /// Boxed, so that russh's types stay out of each caller's future.
    pub(super) fn execute<'a>(&'a self, command: Command<'a>) -> BoxFuture<'a, Result<String>> {
        Box::pin(self.exchange(command))
    }

    async fn exchange(&self, command: Command<'_>) -> Result<String> {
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

    fn judge(&self, command: Command<'_>, output: Output, target: &Target, step: SshStep) -> Result<String> {
        let program = command.argv.first().copied().unwrap_or_default().to_owned();
        let status =
            output.status.ok_or_else(|| target.error(step, format!("the session ended before {program} did")))?;
        if status == 0 {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        let lines: Vec<_> = said.trim().lines().collect();
        let said = lines[lines.len().saturating_sub(ERROR_LINES)..].join("\n");
        if command.sudo && is_sudo_refusal(status, &said) {
            let user = &self.config().username;
            return Err(
                target.error(SshStep::Sudo, format!("user {user} may not run {program} without a password: {said}"))
            );
        }
        Err(Error::Command { node: self.node.to_owned(), program, status, output: said })
    }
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
