//! Commands and files inside a running guest: through the agent of a VM, and through `pct` on a container's node.

use base64::prelude::*;
use serde_json::Value;

use super::GuestKind;
use crate::{Deadline, Error, Guest, Params, Payload, Refusal, Result, latin1, lenient};

/// The most bytes that Proxmox passes to a command in a VM.
pub const MAX_INPUT_BYTES: usize = 64 * 1024;
/// The largest file. A VM gets it in several hundred calls.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// The largest file that the agent writes by itself, without a shell.
pub const MAX_WINDOWS_FILE_BYTES: usize = 45 * 1024;
/// In base64, that is just under [`MAX_INPUT_BYTES`].
const PIECE_BYTES: usize = 48_000;

// Each script gets its paths as arguments, so that they stay text. The pieces are collected where only root can read.
const BEGIN: &str = r#"mkdir -p "$2" && rm -f "$1" && umask 077 && base64 -d >"$1""#;
const CONTINUE: &str = r#"base64 -d >>"$1""#;
const FINISH: &str = r#"umask 022 && cat "$1" >"$2" && rm "$1""#;
const FINISH_PRIVATELY: &str = r#"[ -d "$2" ] && exit 21; mv -f "$1" "$2""#;

/// How a command ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exit {
    /// Its exit status, or 128 and the number of the signal that ended it.
    pub code: i64,
    /// What it printed to its standard output.
    pub stdout: String,
    /// What it printed to its standard error.
    pub stderr: String,
}

impl Exit {
    /// The last lines that it printed, from its errors if it has any.
    pub fn last_words(&self) -> String {
        let lines = Vec::from_iter(if self.stderr.is_empty() { &self.stdout } else { &self.stderr }.trim().lines());
        lines[lines.len().saturating_sub(8)..].join("\n")
    }
}

/// Proxmox cuts a request to the agent short by one byte for each letter beyond ASCII, and the agent then answers
/// nobody any more. So such arguments go in base64, through the guest's shell.
fn in_ascii(argv: &[&str]) -> Result<Vec<String>> {
    if argv.iter().all(|word| word.is_ascii()) {
        return Ok(argv.iter().map(|word| (*word).to_owned()).collect());
    }
    let line = shlex::try_join(argv.iter().copied()).map_err(|error| Error::Invalid(error.to_string()))?;
    let script = BASE64_STANDARD.encode(format!("exec {line}"));
    Ok(["sh", "-c", r#"sh -c "$(echo "$1" | base64 -d)""#, "sh", &script].map(str::to_owned).into())
}

/// Perl encodes each character of the input as one byte.
fn as_bytes(text: &str) -> String {
    text.bytes().map(char::from).collect()
}

/// Whatever goes wrong once a command has started says nothing of how it ended.
fn lost_track(guest: &Guest, cause: Error) -> Error {
    match cause {
        Error::Deadline { .. } => cause,
        Error::Cancelled { .. } => Error::Cancelled { outcome: crate::Outcome::MayHaveHappened },
        _ => Error::ConnectionLost { call: format!("the command in {guest}"), cause: cause.to_string() },
    }
}

impl Guest {
    /// Whether a VM's agent answers now. Fails only if asking again would not help.
    pub async fn is_agent_up(&self) -> Result<bool> {
        match self.in_turn(self.client.post::<Value>(self.path("agent/ping"), ())).await {
            Err(error) if matches!(error, Error::Permission { .. }) || error.is_cancelled() => Err(error),
            answer => Ok(answer.is_ok()),
        }
    }

    /// Runs a program as the guest's root, without a shell. It is never sent twice: if an error's
    /// [outcome](Error::outcome) is not a refusal, the command may have run, or may still be running.
    pub async fn run_command(&self, argv: &[&str], input: Option<&str>, by: Deadline) -> Result<Exit> {
        match self.kind {
            GuestKind::Vm => self.run_through_agent(argv, input, by).await,
            GuestKind::Container => self.run_through_pct(argv, input, by).await,
        }
    }

    async fn run_through_agent(&self, argv: &[&str], input: Option<&str>, by: Deadline) -> Result<Exit> {
        let params = Params::from_iter(in_ascii(argv)?.into_iter().map(|word| ("command", word)));
        let start = self.client.post(self.path("agent/exec"), params.with_opt("input-data", input.map(as_bytes)));
        let started: Value = self
            .in_turn(start)
            .await
            .map_err(|error| if error.is(Refusal::AgentTimedOut) { lost_track(self, error) } else { error })?;
        let process = Params::new().with_opt("pid", lenient::as_u64(&started["pid"]));
        let has_ended = || async {
            match self.in_turn(self.client.get_once::<Value>(self.path("agent/exec-status"), &process)).await {
                Ok(status) => Ok((lenient::as_bool(&status["exited"]) == Some(true)).then_some(status)),
                // The agent tells a result once, and forgets it at a reboot.
                Err(error) if error.is(Refusal::AgentFailed) || error.status() == Some(403) => Err(error),
                Err(_) => Ok(None),
            }
        };
        let what = format!("the command in {self}, which may still be running");
        let status = self.client.poll(by, &what, has_ended).await.map_err(|error| lost_track(self, error))?;
        let text = |name: &str| latin1::mend(&lenient::as_text(&status[name]).unwrap_or_default());
        let by_signal = || Some(lenient::as_i64(&status["signal"])?.saturating_add(128));
        let code = lenient::as_i64(&status["exitcode"]).or_else(by_signal).unwrap_or(-1);
        Ok(Exit { code, stdout: text("out-data"), stderr: text("err-data") })
    }

    async fn run_through_pct(&self, argv: &[&str], input: Option<&str>, by: Deadline) -> Result<Exit> {
        let (vmid, shell) = (self.vmid.to_string(), self.client.ssh(&self.node));
        let argv = [&["pct", "exec", &vmid, "--"], argv].concat();
        let input = input.map(|text| Payload::from_bytes(text.to_owned()));
        let what = format!("the command in {self}, which may still be running");
        by.limit(&what, shell.run_to_its_exit(&argv, input.as_ref())).await?
    }

    /// Writes a file of up to [`MAX_FILE_BYTES`], and makes its folder. The guest needs `sh` and `base64`.
    ///
    /// A file that exists keeps its owner and its mode, unless the new one `is_private`: then only root can read it.
    pub async fn write_file(&self, path: &str, content: &[u8], is_private: bool, by: Deadline) -> Result<()> {
        let (folder, draft) = (path.rsplit_once('/').map_or(".", |(folder, _)| folder), format!("{path}.ferrox-part"));
        let folder = format!("{folder}/");
        let run = async |script: &str, second: &str, piece: Option<&[u8]>| {
            let input = piece.map(|piece| BASE64_STANDARD.encode(piece));
            let exit = self.run_command(&["sh", "-c", script, "sh", &draft, second], input.as_deref(), by).await?;
            match exit.code {
                0 => Ok(()),
                21 => Err(Error::Invalid(format!("{path} is a folder"))),
                code => {
                    Err(Error::Invalid(format!("The guest's shell ended with status {code}: {}", exit.last_words())))
                }
            }
        };
        let mut pieces = content.chunks(if self.kind == GuestKind::Vm { PIECE_BYTES } else { 1 << 20 });
        run(BEGIN, &folder, Some(pieces.next().unwrap_or(&[]))).await?;
        for piece in pieces {
            run(CONTINUE, &folder, Some(piece)).await?;
        }
        run(if is_private { FINISH_PRIVATELY } else { FINISH }, path, None).await
    }

    /// Has the agent itself write a file of up to [`MAX_WINDOWS_FILE_BYTES`], into a folder that exists.
    /// In a Unix guest, anyone could write to such a file.
    pub async fn write_windows_file(&self, path: &str, content: &[u8]) -> Result<()> {
        if !path.is_ascii() {
            return Err(Error::Invalid(
                "In a Windows guest, a path must be ASCII, since Proxmox garbles other letters".into(),
            ));
        }
        let params =
            Params::new().with("file", path).with("content", BASE64_STANDARD.encode(content)).with("encode", false);
        self.in_turn(self.client.post::<Value>(self.path("agent/file-write"), params)).await.map(drop)
    }
}
