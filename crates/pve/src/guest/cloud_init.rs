//! Asking cloud-init inside a VM, through its guest agent, whether it has finished.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde_json::Value;

use super::Guest;
use super::agent::Agents;
use crate::{Deadline, Error, Params, Result, lenient};

/// A reboot takes the answer with it, so a question is given up after this and put again.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Each warning is cloud-init's own.
    Done {
        warnings: Vec<String>,
    },
    Failed {
        errors: Vec<String>,
    },
    Disabled,
    /// The agent may not run commands, or the guest has no cloud-init.
    CannotTell(String),
    /// The time is up. Holds the last status, if the agent ever answered.
    Unfinished(Option<String>),
}

impl Verdict {
    /// Reads `cloud-init status --format json`.
    fn from_status(output: &str) -> Self {
        let report: Value = serde_json::from_str(output).unwrap_or_default();
        let texts = |list: &Value| -> Vec<String> {
            list.as_array().into_iter().flatten().filter_map(|text| text.as_str().map(str::to_owned)).collect()
        };
        // An early stage's error shows while later ones still run.
        let is_running = report["extended_status"].as_str().is_some_and(|status| status.contains("running"));
        match report["status"].as_str() {
            Some("done" | "degraded done") => {
                let by_level = report["recoverable_errors"].as_object().into_iter().flatten();
                Self::Done { warnings: by_level.flat_map(|(_, list)| texts(list)).collect() }
            }
            Some("error") if !is_running => Self::Failed { errors: texts(&report["errors"]) },
            Some("disabled") => Self::Disabled,
            Some(status) => Self::Unfinished(Some(status.to_owned())),
            None => {
                Self::CannotTell("`cloud-init status --format json` gave no status; it needs cloud-init 22.4".into())
            }
        }
    }
}

impl Agents {
    /// Waits through reboots of the guest. Fails only if the caller lacks the privilege, or is interrupted.
    pub async fn wait_for_cloud_init(&self, vm: &Guest, deadline: Deadline) -> Result<Verdict> {
        let last_status = Mutex::new(None);
        let probe = || async {
            match self.ask_cloud_init(vm, deadline.min(Deadline::after(PATIENCE))).await {
                Ok(Verdict::Unfinished(status)) => *last_status.lock().unwrap_or_else(PoisonError::into_inner) = status,
                Ok(verdict) => return Ok(Some(verdict)),
                Err(error) if error.status() == Some(403) || error.is_cancelled() => return Err(error),
                Err(error)
                    if ["has been disabled", "is not allowed", "Failed to execute child"]
                        .iter()
                        .any(|text| error.says(text)) =>
                {
                    return Ok(Some(Verdict::CannotTell(error.message().unwrap_or_default().to_owned())));
                }
                Err(error) => tracing::debug!(%error, "cloud-init did not answer"),
            }
            Ok(None)
        };
        match vm.client.poll(deadline, "cloud-init", probe).await {
            Err(Error::Deadline { .. }) => {
                Ok(Verdict::Unfinished(last_status.into_inner().unwrap_or_else(PoisonError::into_inner)))
            }
            result => result,
        }
    }

    async fn ask_cloud_init(&self, vm: &Guest, deadline: Deadline) -> Result<Verdict> {
        let words = ["cloud-init", "status", "--format", "json"];
        let command = words.into_iter().fold(Params::new(), |params, word| params.with("command", word));
        let started: Value = self.in_turn(vm, vm.client.post(vm.path("agent/exec"), command)).await?;
        let process = Params::new().with_opt("pid", lenient::as_u64(&started["pid"]));
        let probe = || async {
            let status: Value =
                self.in_turn(vm, vm.client.get_once(vm.path("agent/exec-status"), process.clone())).await?;
            Ok((lenient::as_u64(&status["exited"]) == Some(1) || status["exited"] == true).then_some(status))
        };
        let ended = vm.client.poll(deadline, "cloud-init", probe).await?;
        Ok(match ended.get("signal") {
            // The guest is going down.
            Some(_) => Verdict::Unfinished(Some("running".to_owned())),
            None => Verdict::from_status(ended["out-data"].as_str().unwrap_or_default()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_counts_once_the_later_stages_have_run() {
        let status = |extended| format!(r#"{{"status": "error", "extended_status": "{extended}", "errors": ["e"]}}"#);
        assert_eq!(Verdict::from_status(&status("error - running")), Verdict::Unfinished(Some("error".into())));
        assert_eq!(Verdict::from_status(&status("error - done")), Verdict::Failed { errors: vec!["e".into()] });
        assert!(matches!(Verdict::from_status("usage: ..."), Verdict::CannotTell(_)));
    }
}
