//! Running steps until the guest is what the edits ask for.

use crate::resources::guest::planning::restart;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use pve::guest::HaState;
use pve::{Deadline, Guest, Outcome, Refusal, Subject, TaskEnd};
use tfplug::{Diagnostic, Diagnostics, Value};

use super::execute::execute;
use super::power;
use crate::report::{Arguments, OrReport};
use crate::resources::guest::lookup::ha;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::{Hardware, Model};
use crate::resources::guest::planning::settings::Settings;
use crate::resources::guest::planning::step::{Goal, Step};
use crate::table::{Edit, Keys, MASK};

/// How often a call is made whose failure a fresh look may cure.
pub const ATTEMPTS: u32 = 5;

/// One apply's work on one guest.
pub struct Reconciler<'a> {
    pub model: &'a dyn Model,
    pub hardware: &'a dyn Hardware,
    config: &'a Value,
    pub settings: &'a Settings,
    pub live: Live,
    /// The config keys that this run has sent.
    pub sent_keys: BTreeSet<String>,
    /// Whether the running guest has kept a device that was removed. Proxmox then holds the removal as pending.
    pub has_kept_a_device: bool,
    /// The secrets that Proxmox is known to hold behind their masks.
    pub secrets: BTreeMap<String, String>,
    pub diagnostics: &'a mut Diagnostics,
}

impl<'a> Reconciler<'a> {
    pub fn new(
        model: &'a dyn Model,
        config: &'a Value,
        settings: &'a Settings,
        live: Live,
        diagnostics: &'a mut Diagnostics,
    ) -> Self {
        Self {
            model,
            hardware: model.hardware(),
            config,
            settings,
            live,
            sent_keys: BTreeSet::new(),
            has_kept_a_device: false,
            secrets: BTreeMap::new(),
            diagnostics,
        }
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
                Err(error) if error.is(Refusal::UnplugRefused) => {
                    self.has_kept_a_device = true;
                    self.learn_from(&step);
                    done.push(step);
                }
                Err(error) => {
                    failures += 1;
                    self.recover(&step, edits, error, failures).await?;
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
            let goal = Goal::new(Some(self.live.guest.vmid), &view, edits, &self.settings.images);
            let steps = goal.steps(self.hardware)?;
            match goal.needs_power_off(self.hardware, &steps).filter(|_| self.live.is_running) {
                Some(reason) if !self.settings.may_restart => {
                    return Err(restart::forbidden(&self.live.guest, &reason));
                }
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
                Step::Move { slot, .. } | Step::Resize { slot, .. } => slot.to_string(),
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
            Step::Pool { to, .. } => self.live.view.put(Key::Pool, to.as_deref()),
            _ => {}
        }
    }

    /// Lets whatever may still be at work on the guest finish, if trying again could help.
    async fn recover(
        &mut self,
        step: &Step,
        edits: &[Edit],
        error: pve::Error,
        failures: u32,
    ) -> Result<(), Diagnostic> {
        let guest = self.live.guest.clone();
        let summary = format!("Could not {} {guest}", step.describe());
        let is_passing = |refusal| match refusal {
            Refusal::StaleDigest | Refusal::Locked | Refusal::LockedForDisks | Refusal::NotFound(Subject::Guest) => {
                true
            }
            // A volume that was just made on network storage can take a moment to show.
            Refusal::NotFound(Subject::Drive | Subject::Volume | Subject::Other) => matches!(step, Step::Resize { .. }),
            Refusal::AlreadySo | Refusal::NotFound(Subject::PoolMember) => matches!(step, Step::Pool { .. }),
            _ => false,
        };
        let may_pass = error.outcome() == Outcome::MayHaveHappened || error.refusal().is_some_and(is_passing);
        let wanted = Goal::new(Some(guest.vmid), &self.live.view, edits, &self.settings.images).wanted;
        let failure = report_refusal(
            Arguments { attrs: self.model.spec().attrs, config: self.config },
            &wanted,
            &summary,
            &error,
        );
        if !may_pass || failures >= ATTEMPTS || error.is_cancelled() || error.is_deadline() {
            return Err(failure);
        }
        tracing::debug!(%error, failures, "looking at the guest before trying again");
        self.follow_ha().await?;
        let waited = guest.await_tasks(Deadline::after(self.timeout(step))).await;
        if !waited.map_err(|_| failure.clone())? {
            tokio::time::sleep(Duration::from_millis(50 << failures)).await;
        }
        if matches!(step, Step::Pool { .. }) {
            self.live.view.put(Key::Pool, guest.pool().await.map_err(|_| failure)?);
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

/// A failed write, pointing at the argument that Proxmox refused. `wanted` is the view that the write was to leave.
pub fn report_refusal(arguments: Arguments<'_>, wanted: &Keys, summary: &str, error: &pve::Error) -> Diagnostic {
    let key_of = |parameter: &str| match parameter {
        "vmid" | "newid" => Key::Vmid.to_string(),
        "pool" | "poolid" => Key::Pool.to_string(),
        _ => Key::named(wanted, parameter).map_or_else(|| parameter.to_owned(), |key| key.to_string()),
    };
    arguments.failure_with_keys(summary, error, key_of)
}

pub fn report_task(guest: &Guest, end: TaskEnd, diagnostics: &mut Diagnostics) {
    if !end.warnings.is_empty() {
        diagnostics.push(Diagnostic::warning(format!("Proxmox has a warning about {guest}"), end.warnings.join("\n")));
    }
}
