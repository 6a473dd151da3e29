//! Running steps until the guest is what the edits ask for.

use crate::resources::guest::guards::volumes::{self, Question, Work};
use crate::resources::guest::lookup::census::Census;
use crate::resources::guest::lookup::inventory::Inventory;
use crate::resources::guest::planning::contract::facts::Surroundings;
use crate::resources::guest::planning::contract::{self, Contract};
use crate::resources::guest::planning::identity::{History, Identity};
use crate::resources::guest::planning::intent::restart;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use pve::guest::HaState;
use pve::{Deadline, Guest, Outcome, Refusal, Subject, TaskEnd};
use tfplug::{Diagnostic, Diagnostics, Value};

use super::execute::execute;
use super::power;
use crate::context::Context;
use crate::report::{self, Arguments, OrReport};
use crate::resources::guest::lookup::ha;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::{Hardware, Model};
use crate::resources::guest::planning::settings::Settings;
use crate::resources::guest::planning::step::{Goal, Step};
use crate::table::{Edit, Keys, MASK};

/// How often a call is made whose failure a fresh look may cure.
pub const ATTEMPTS: u32 = 5;

/// What holds an update to its plan. A guest that is being made has nothing to lose.
pub struct Guards {
    pub contract: Contract,
    pub identity: Identity,
    pub work: Work,
}

/// One apply's work on one guest.
pub struct Reconciler<'a> {
    pub model: &'a dyn Model,
    pub hardware: &'a dyn Hardware,
    pub context: &'a Context,
    pub config: &'a Value,
    pub settings: &'a Settings,
    pub live: Live,
    pub guards: Option<Guards>,
    /// Whether another guest took the vmid in the middle of the work.
    pub has_met_a_stranger: bool,
    /// Read when a migration first needs them.
    surroundings: Option<Surroundings>,
    /// The config keys that this run has sent.
    pub sent_keys: BTreeSet<String>,
    /// Whether the running guest has kept a device that was removed. Proxmox then holds the removal as pending.
    pub has_kept_a_device: bool,
    /// Whether this run has asked the guest to shut down.
    pub has_gone_down: bool,
    /// The snapshot that this run took before its changes.
    pub snapshot: Option<String>,
    /// The secrets that Proxmox is known to hold behind their masks.
    pub secrets: BTreeMap<String, String>,
    pub diagnostics: &'a mut Diagnostics,
}

impl<'a> Reconciler<'a> {
    pub fn new(
        model: &'a dyn Model,
        context: &'a Context,
        config: &'a Value,
        settings: &'a Settings,
        live: Live,
        diagnostics: &'a mut Diagnostics,
    ) -> Self {
        Self {
            model,
            hardware: model.hardware(),
            context,
            config,
            settings,
            live,
            guards: None,
            has_met_a_stranger: false,
            surroundings: None,
            sent_keys: BTreeSet::new(),
            has_kept_a_device: false,
            has_gone_down: false,
            snapshot: None,
            secrets: BTreeMap::new(),
            diagnostics,
        }
    }

    pub async fn reconcile(&mut self, edits: &[Edit]) -> Result<(), Diagnostic> {
        let mut done: Vec<Step> = Vec::new();
        let mut failures = 0;
        while let Some(step) = self.next_step(edits, &done).await? {
            self.sent_keys.extend(step.keys());
            let result = execute(&self.live, &step, Deadline::after(self.timeout(&step))).await;
            let may_have_run = !result.as_ref().is_err_and(|error| error.is(Refusal::StaleDigest) || error.is_locked());
            let census = self.context.shared::<Census>();
            census.forget(self.live.guest.vmid);
            if matches!(step, Step::Migrate { .. }) {
                census.forget_places();
            }
            match result {
                Ok(end) => {
                    report_task(&self.live.guest, end, self.diagnostics);
                    self.learn_from(&step);
                    done.push(step.clone());
                }
                Err(error) if error.is(Refusal::UnplugRefused) => {
                    self.has_kept_a_device = true;
                    self.learn_from(&step);
                    done.push(step.clone());
                }
                Err(error) => {
                    failures += 1;
                    self.recover(&step, edits, error, failures).await?;
                }
            }
            self.live.reload(self.hardware).await?;
            if let Some(guards) = self.guards.as_mut().filter(|_| may_have_run) {
                guards.contract.follow(&step, &self.live.view);
                if step.keys().iter().any(|key| matches!(Key::of(key), Key::Card(_) | Key::Setting("smbios1"))) {
                    guards.identity = self.hardware.identity(&self.live.view);
                }
            }
        }
        Ok(())
    }

    /// Runs a step that no attribute stands behind, until `due` finds it done. The caller answers for its volumes.
    pub async fn amend(&mut self, due: impl Fn(&Live) -> Option<Step>) -> Result<(), Diagnostic> {
        let mut failures = 0;
        while let Some(step) = due(&self.live) {
            self.refuse_a_stranger()?;
            let result = execute(&self.live, &step, Deadline::after(self.timeout(&step))).await;
            self.context.shared::<Census>().forget(self.live.guest.vmid);
            match result {
                Ok(_) => return self.live.reload(self.hardware).await,
                Err(error) => {
                    failures += 1;
                    self.recover(&step, &[], error, failures).await?;
                    self.live.reload(self.hardware).await?;
                }
            }
        }
        Ok(())
    }

    pub fn refuse_a_stranger(&mut self) -> Result<(), Diagnostic> {
        let found = self.hardware.identity(&self.live.view);
        if self.guards.as_ref().is_some_and(|guards| found.is_stranger(&guards.identity.marks(), History::Unknown)) {
            self.has_met_a_stranger = true;
            return Err(report::changed_since_the_plan(&self.live.guest, "Another guest has taken its vmid."));
        }
        Ok(())
    }

    /// Holds the edits to the three guards, and changes nothing.
    pub async fn check(&mut self, edits: &[Edit]) -> Result<(), Diagnostic> {
        self.checked_steps(edits, &[]).await.map(drop)
    }

    /// The first step that is left, with the guest powered off if any of them needs that.
    async fn next_step(&mut self, edits: &[Edit], done: &[Step]) -> Result<Option<Step>, Diagnostic> {
        loop {
            let (steps, power_off) = self.checked_steps(edits, done).await?;
            match power_off.filter(|_| self.live.is_running) {
                Some(reason) if !self.settings.may_restart => {
                    return Err(restart::forbidden(&self.live.guest, &reason));
                }
                Some(reason) if !self.may_restart() => {
                    return Err(report::changed_since_the_plan(
                        &self.live.guest,
                        &format!("It would have to be restarted, since {reason}."),
                    ));
                }
                Some(_) => {
                    self.shut_down(self.settings.timeouts.restart).await?;
                    self.live.reload(self.hardware).await?;
                }
                None => return Ok(self.first_undone(steps, done)),
            }
        }
    }

    pub fn may_restart(&self) -> bool {
        self.guards.as_ref().is_none_or(|guards| guards.contract.may_restart)
    }

    /// A guest is not shut down for steps that would then be refused.
    pub async fn check_before_stopping(&mut self, edits: &[Edit]) -> Result<(), Diagnostic> {
        if self.guards.as_ref().is_some_and(|guards| !guards.contract.may_stop) {
            return Err(report::changed_since_the_plan(
                &self.live.guest,
                "It is running now, and would have to be shut down.",
            ));
        }
        self.check(edits).await
    }

    /// All the steps that are left, once they have passed the three guards, and why the guest must be off for them.
    async fn checked_steps(
        &mut self,
        edits: &[Edit],
        done: &[Step],
    ) -> Result<(Vec<Step>, Option<String>), Diagnostic> {
        self.refuse_a_stranger()?;
        let (guest, mut view) = (&self.live.guest, self.live.view.clone());
        for (key, secret) in self.secrets.iter().filter(|(key, _)| self.live.view.get(key) == Some(MASK)) {
            view.set(key, secret);
        }
        let mut goal = Goal::new(Some(guest.vmid), &view, edits, &self.settings.images);
        if goal.new_node().is_some() && self.surroundings.is_none() {
            // This run may have changed a storage since it first read them.
            self.surroundings = Inventory::default().surroundings(&guest.client, guest.kind, &view).await;
        }
        goal.surroundings = self.surroundings.as_ref().unwrap_or(Surroundings::UNKNOWN);

        let steps = goal.steps(self.hardware)?;
        let power_off = goal.needs_power_off(self.hardware, &steps);
        if done.is_empty() {
            let nodes = Vec::from_iter([guest.node.as_str()].into_iter().chain(goal.new_node()));
            volumes::refuse_missing(&guest.client, &nodes, &goal).await?;
        }
        let Some(guards) = &mut self.guards else { return Ok((steps, power_off)) };
        let left = Vec::from_iter(steps.iter().filter(|step| !done.contains(step)));
        if let Some(breach) = left.iter().find_map(|step| guards.contract.breach(&view, step)) {
            return Err(report::changed_since_the_plan(guest, &breach));
        }
        volumes::refuse_move_of_a_snapshot(guest, &view, &left).await?;
        let renamed =
            volumes::owned_by(guest.vmid, left.iter().flat_map(|step| contract::renamed_volumes(&goal, step)));
        if !renamed.is_empty() {
            let question =
                Question { node: &guest.node, volumes: &renamed, asker: Some(guest.vmid), is_about_all: false };
            guards.work.settled_usage(self.context, guest, &question).await?.refuse_for(guest, "move or rename")?;
        }
        Ok((steps, power_off))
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
        self.has_gone_down = true;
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
