//! Asking cloud-init inside a VM, through its guest agent, whether it has finished.

use serde_json::Value;
use tokio::sync::Mutex;

use crate::{Deadline, Error, Guest, Params, Refusal, Result, lenient};

/// Proxmox breaks off its reply when the agent cannot find a program. It does so too when its daemon restarts, but not
/// this often in a row.
const BROKEN_REPLIES: u32 = 3;
/// Cloud-init says this of the `user` line that Proxmox writes, which nobody else can change.
const COMPLAINT_ABOUT_PROXMOX: &str = "'user' of type string is deprecated";

/// What cloud-init says of its run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Each warning is cloud-init's own.
    Done {
        /// What it complained of on the way.
        warnings: Vec<String>,
    },
    /// It has finished with errors.
    Failed {
        /// Its errors.
        errors: Vec<String>,
    },
    /// It found no data, or the image turns it off.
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
                let mut warnings: Vec<String> = Vec::new();
                // Each stage repeats the warnings of those before it.
                for warning in by_level.flat_map(|(_, list)| texts(list)) {
                    if !warning.contains(COMPLAINT_ABOUT_PROXMOX) && !warnings.contains(&warning) {
                        warnings.push(warning);
                    }
                }
                Self::Done { warnings }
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

/// What one wait has learnt so far.
#[derive(Default)]
struct Inquiry {
    /// The `cloud-init status` that is running. A second one would only slow a busy guest down further.
    process: Option<u64>,
    last_status: Option<String>,
    broken_replies: u32,
}

impl Guest {
    /// Waits until cloud-init has finished in a VM, through reboots of the guest.
    /// Fails only if the caller lacks the privilege, or is interrupted.
    pub async fn wait_for_cloud_init(&self, deadline: Deadline) -> Result<Verdict> {
        let inquiry = Mutex::new(Inquiry::default());
        let probe = || async {
            let mut inquiry = inquiry.lock().await;
            match self.ask_cloud_init(&mut inquiry).await {
                Ok(Some(Verdict::Unfinished(status))) => inquiry.last_status = status,
                Ok(verdict) => return Ok(verdict),
                Err(error) if error.status() == Some(403) || error.is_cancelled() => return Err(error),
                Err(error) => return Ok(inquiry.learn_from(&error)),
            }
            Ok(None)
        };
        match self.client.poll(deadline, "cloud-init", probe).await {
            Err(Error::Deadline { .. }) => Ok(Verdict::Unfinished(inquiry.into_inner().last_status)),
            result => result,
        }
    }

    /// Starts `cloud-init status` unless it runs, and gives its verdict if it has ended.
    async fn ask_cloud_init(&self, inquiry: &mut Inquiry) -> Result<Option<Verdict>> {
        if inquiry.process.is_none() {
            let words = ["cloud-init", "status", "--format", "json"];
            let command = words.into_iter().fold(Params::new(), |params, word| params.with("command", word));
            let started: Value = self.in_turn(self.client.post(self.path("agent/exec"), command)).await?;
            (inquiry.process, inquiry.broken_replies) = (lenient::as_u64(&started["pid"]), 0);
            inquiry.last_status.get_or_insert_with(|| "unknown".to_owned());
        }
        let process = Params::new().with_opt("pid", inquiry.process);
        let status: Value = self.in_turn(self.client.get_once(self.path("agent/exec-status"), process)).await?;
        if lenient::as_u64(&status["exited"]) != Some(1) && status["exited"] != true {
            return Ok(None);
        }
        inquiry.process = None;
        Ok(Some(match status.get("signal") {
            // The guest is going down.
            Some(_) => Verdict::Unfinished(Some("running".to_owned())),
            None => Verdict::from_status(status["out-data"].as_str().unwrap_or_default()),
        }))
    }
}

impl Inquiry {
    /// A verdict, if asking again would not help.
    fn learn_from(&mut self, error: &Error) -> Option<Verdict> {
        tracing::debug!(%error, "cloud-init did not answer");
        if error.is(Refusal::AgentCannotRun) {
            return Some(Verdict::CannotTell(error.message().unwrap_or_default().to_owned()));
        }
        let is_broken_off = self.process.is_none() && error.is(Refusal::BrokenReply);
        self.broken_replies = if is_broken_off { self.broken_replies + 1 } else { 0 };
        // The agent itself answered. After a reboot it does not know the process.
        if error.is(Refusal::AgentFailed) {
            self.process = None;
        }
        let reason = "Proxmox answers \"596 Broken pipe\", as it does when the guest lacks the program `cloud-init`.";
        (self.broken_replies >= BROKEN_REPLIES).then(|| Verdict::CannotTell(reason.to_owned()))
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

    #[test]
    fn a_warning_is_passed_on_once_unless_it_is_about_what_proxmox_wrote() {
        let complaints =
            r#"{"DEPRECATED": ["'user' of type string is deprecated in 22.2"], "WARNING": ["a", "b", "a"]}"#;
        let status = format!(r#"{{"status": "done", "recoverable_errors": {complaints}}}"#);
        assert_eq!(Verdict::from_status(&status), Verdict::Done { warnings: vec!["a".into(), "b".into()] });
    }
}
