//! Writing the files, and running the command.

use pve::guest::GuestKind;
use pve::guest::exec::{Exit, MAX_WINDOWS_FILE_BYTES};
use pve::{Deadline, Error, Guest};
use tfplug::Value;

use super::table::File;
use crate::resources::guest::planning::kinds::has_agent;
use crate::table::{Keys, write_only};

/// A guest that takes commands now.
pub struct Session {
    pub guest: Guest,
    is_windows: bool,
    by: Deadline,
}

impl Session {
    pub async fn open(guest: Guest, by: Deadline) -> pve::Result<Self> {
        if !guest.status().await?.is_running() {
            return Err(Error::Invalid(format!("{guest} is not running. Start it first")));
        }
        if guest.kind == GuestKind::Container {
            return Ok(Self { guest, is_windows: false, by });
        }
        let config = Keys::from_json(guest.read_config().await?.as_json());
        if !has_agent(&config) {
            return Err(Error::Invalid(format!(
                "{guest} has no guest agent. Give it `agent {{ enabled = true }}`, and install qemu-guest-agent in it"
            )));
        }
        let answers = || async { Ok(guest.is_agent_up().await?.then_some(())) };
        guest.client.poll(by, &format!("the guest agent of {guest}"), answers).await?;
        Ok(Self { guest, is_windows: config.get("ostype").is_some_and(|system| system.starts_with('w')), by })
    }

    pub async fn write(&self, File { path, content, is_secret }: &File<'_>) -> pve::Result<()> {
        tracing::debug!(bytes = content.len(), "step: write {path} in {}", self.guest);
        let problem = match self.is_windows {
            false if path.starts_with('/') => return self.guest.write_file(path, content, *is_secret, self.by).await,
            false => "That is a Windows path, and the guest's `operating_system.type` is not Windows",
            true if *is_secret => {
                "In a Windows guest, the agent cannot make a file private. Pass the secret as `input`"
            }
            true if content.len() > MAX_WINDOWS_FILE_BYTES => {
                "In a Windows guest, a file may have 45 KiB. Let the command download it"
            }
            true => return self.guest.write_windows_file(path, content).await,
        };
        Err(Error::Invalid(problem.to_owned()))
    }

    /// `None` if the configuration has no command.
    pub async fn run(&self, config: &Value) -> pve::Result<Option<Exit>> {
        let argv = Vec::from_iter(config.get("command").items().iter().filter_map(Value::as_str));
        if argv.is_empty() {
            return Ok(None);
        }
        if self.is_windows && !argv.iter().all(|word| word.is_ascii()) {
            return Err(Error::Invalid("In a Windows guest, `command` must be ASCII, since Proxmox garbles other letters. Pass the text as `input`".into()));
        }
        tracing::debug!("step: run a command in {}", self.guest);
        self.guest.run_command(&argv, write_only::either_form(config, "input"), self.by).await.map(Some)
    }
}
