//! Running steps until the guest is what the edits ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use pve::guest::{Guest, HaState};
use pve::{Deadline, Outcome, TaskEnd};
use tfplug::{Diagnostic, Diagnostics};

use super::execute::execute;
use super::ha;
use super::live::Live;
use super::model::{Hardware, POOL};
use super::power;
use super::settings::Settings;
use super::step::{Goal, Step};
use crate::report::{self, OrReport};
use crate::table::{Edit, MASK};

/// How often a call is made whose failure a fresh look may cure.
pub const ATTEMPTS: u32 = 5;

pub struct Run<'a> {
    pub hardware: &'a dyn Hardware,
    pub settings: &'a Settings,
    pub live: Live,
    /// The config keys that this run has sent.
    pub sent_keys: BTreeSet<String>,
    /// The secrets that Proxmox is known to hold behind their masks.
    pub secrets: BTreeMap<String, String>,
    pub diagnostics: &'a mut Diagnostics,
}

impl<'a> Run<'a> {
    pub fn new(
        hardware: &'a dyn Hardware,
        settings: &'a Settings,
        live: Live,
        diagnostics: &'a mut Diagnostics,
    ) -> Self {
        Self { hardware, settings, live, sent_keys: BTreeSet::new(), secrets: BTreeMap::new(), diagnostics }
    }

    pub async fn reconcile(&mut self, edits: &[Edit]) -> Result<(), Diagnostic> {
        let mut done: Vec<Step> = Vec::new();
        let mut failures = 0;
        while let Some(step) = self.next_step(edits, &done).await? {
            self.sent_keys.extend(step.keys());
            match execute(&self.live, &step, Deadline::after(self.timeout(&step))).await {
                Ok(end) => {
                    report_task(&self.live.guest, end, self.diagnostics);
                    self.learn_from(&step);
                    done.push(step);
                }
                Err(error) => {
                    failures += 1;
                    self.recover(&step, error, failures).await?;
                }
            }
            self.live.reload(self.hardware).await?;
        }
        Ok(())
    }

    /// The first step that is left, with the guest powered off if any of them needs that.
    async fn next_step(&mut self, edits: &[Edit], done: &[Step]) -> Result<Option<Step>, Diagnostic> {
        loop {
            let mut view = self.live.view.clone();
            for (key, secret) in self.secrets.iter().filter(|(key, _)| self.live.view.get(key) == Some(MASK)) {
                view.set(key, secret);
            }
            let goal = Goal::new(self.live.guest.vmid, &view, edits, &self.settings.images);
            let steps = goal.steps(self.hardware)?;
            match goal.needs_power_off(self.hardware, &steps).filter(|_| self.live.is_running) {
                Some(reason) if !self.settings.may_restart => return Err(restart_forbidden(&self.live.guest, &reason)),
                Some(_) => {
                    self.shut_down(self.settings.timeouts.restart).await?;
                    self.live.reload(self.hardware).await?;
                }
                None => return Ok(self.first_undone(steps, done)),
            }
        }
    }

    /// A step that comes up again after it succeeded would come up for ever.
    fn first_undone(&mut self, steps: Vec<Step>, done: &[Step]) -> Option<Step> {
        let next = steps.iter().find(|step| !done.contains(step)).cloned();
        let guest = &self.live.guest;
        for step in steps.iter().filter(|_| next.is_none()) {
            let subject = match step {
                Step::Configure(patch) => patch.keys().cloned().collect::<Vec<_>>().join(", "),
                Step::Move { slot, .. } | Step::Resize { slot, .. } => slot.clone(),
                _ => "the change".to_owned(),
            };
            let detail = "Proxmox took the request, but holds something else. The next plan shows what that is.";
            self.diagnostics
                .push(Diagnostic::warning(format!("Proxmox did not keep {subject} of {guest} as sent"), detail));
        }
        next
    }

    fn learn_from(&mut self, step: &Step) {
        match step {
            Step::Configure(patch) => self.secrets.extend(patch.set.clone()),
            Step::Migrate { node, .. } => self.live.guest = self.live.guest.on(node),
            Step::Pool { to, .. } => self.live.view.put(POOL, to.as_deref()),
            _ => {}
        }
    }

    /// Lets whatever may still be at work on the guest finish, if trying again could help.
    async fn recover(&mut self, step: &Step, error: pve::Error, failures: u32) -> Result<(), Diagnostic> {
        const PASSING: [&str; 6] = [
            "checksum mismatch (file change",
            "detected modified configuration",
            "is locked",
            "Configuration file 'nodes/",
            "unable to find configuration file",
            "a pool member",
        ];
        let guest = self.live.guest.clone();
        let summary = format!("Could not {} {guest}", step.describe());
        // A volume that was just made on network storage can take a moment to show.
        let is_not_visible_yet = matches!(step, Step::Resize { .. }) && error.says("does not exist");
        let may_pass = error.outcome() == Outcome::MayHaveHappened
            || is_not_visible_yet
            || PASSING.iter().any(|text| error.says(text));
        if !may_pass || failures >= ATTEMPTS || error.is_cancelled() || error.is_deadline() {
            return Err(report::failure(summary, &error));
        }
        tracing::debug!(%error, failures, "looking at the guest before trying again");
        self.follow_ha().await?;
        let waited = guest.await_tasks(Deadline::after(self.timeout(step))).await;
        if !waited.map_err(|_| report::failure(&summary, &error))? {
            tokio::time::sleep(Duration::from_millis(50 << failures)).await;
        }
        if matches!(step, Step::Pool { .. }) {
            self.live.view.put(POOL, guest.pool().await.map_err(|_| report::failure(summary, &error))?);
        }
        Ok(())
    }

    /// Waits out a move that the HA manager has begun meanwhile, and goes on at the guest's new node.
    pub async fn follow_ha(&mut self) -> Result<(), Diagnostic> {
        if self.live.ha.as_ref().is_some_and(|state| *state != HaState::Queued) {
            let settled = ha::settle(&mut self.live.guest, Deadline::after(self.settings.timeouts.migrate)).await;
            settled.or_report(format!("The HA manager is still at work on {}", self.live.guest))?;
        }
        Ok(())
    }

    fn timeout(&self, step: &Step) -> Duration {
        match step {
            Step::Migrate { .. } => self.settings.timeouts.migrate,
            Step::Move { .. } => self.settings.timeouts.move_disk,
            _ => self.settings.timeouts.configure,
        }
    }

    pub async fn start(&mut self) -> Result<(), Diagnostic> {
        power::start(&mut self.live, &self.settings.timeouts, self.diagnostics).await
    }

    pub async fn shut_down(&mut self, patience: Duration) -> Result<(), Diagnostic> {
        power::shut_down(&mut self.live, patience, &self.settings.timeouts, self.diagnostics).await
    }

    pub async fn restart(&mut self) -> Result<(), Diagnostic> {
        self.shut_down(self.settings.timeouts.restart).await?;
        self.start().await
    }
}

pub fn report_task(guest: &Guest, end: TaskEnd, diagnostics: &mut Diagnostics) {
    if !end.warnings.is_empty() {
        diagnostics.push(Diagnostic::warning(format!("Proxmox has a warning about {guest}"), end.warnings.join("\n")));
    }
}

pub fn restart_forbidden(guest: &impl std::fmt::Display, reason: &str) -> Diagnostic {
    Diagnostic::error(
        format!("{guest} must be off for this change"),
        format!(
            "That is because {reason}. Allow a restart with `reboot_after_update = true`, or set `started = false`."
        ),
    )
}
