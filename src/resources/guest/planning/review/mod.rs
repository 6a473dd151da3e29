//! What a guest's plan decides and tells beyond its values: replacements, restarts and warnings.

pub mod cards;
mod rollout;
pub mod safeguards;
pub mod unsent;

use pve::Vmid;
use tfplug::{Diagnostic, Diagnostics, Path, Value};

use super::contract::facts::{Facts, Surroundings};
use super::contract::{Contract, impact};
use super::extra;
use super::intent::restart;
use super::intent::{Intent, UNKNOWN_NODE, owed_keys};
use super::key::Key;
use super::kinds::{size_in, volume_in};
use super::model::Model;
use super::rollout::rebuild::Rebuild;
use super::settings::Settings;
use super::state::{node_of, vmid_of};
use super::step::migration;
use super::step::refusals;
use super::step::{Goal, Step};
use crate::table::{self, Edit, Keys, Origin, Record, Slots, Transition};

/// One guest's plan in the making.
pub struct Review<'a> {
    pub model: &'a dyn Model,
    /// Who is logged in, unless that is `root@pam` or not known yet.
    pub user_other_than_root: Option<&'a str>,
    /// Whether the provider block asks for errors in place of warnings.
    pub is_strict: bool,
    /// Whether this run changes a `proxmox_disk`, which may be one that the guest has attached.
    pub may_a_disk_grow: bool,
    pub record: &'a Record,
    pub settings: &'a Settings,
    pub prior: &'a Value,
    pub config: &'a Value,
}

/// What follows from an update.
#[derive(Default)]
pub struct Outlook {
    pub addresses_may_change: bool,
    pub contract: Contract,
    /// `None` if nothing is to be done.
    pub intent: Option<Intent>,
}

impl Review<'_> {
    fn vmid(&self) -> Option<Vmid> {
        vmid_of(self.model.spec().attrs, self.prior)
    }

    fn name(&self) -> String {
        format!("{} {}", self.model.hardware().kind(), self.vmid().map_or(0, Vmid::get))
    }

    /// `replaced` is the vmid of the guest that is destroyed first, if one is.
    pub fn create(
        &self,
        planned: &Value,
        replaced: Option<Vmid>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        extra::refuse_missing_devices(self.model.spec().attrs, &Value::Null, planned, self.config)?;
        let edits = self.model.edits(&Value::Null, planned);
        let (hardware, nothing) = (self.model.hardware(), Keys::default());
        let goal = Goal::new(vmid_of(self.model.spec().attrs, planned), &nothing, &edits, &self.settings.images);
        // A clone may have the same volume names and the same settings from its template.
        let replaced = replaced.filter(|_| self.settings.is_from_nothing());
        self.review_root_only(&edits, replaced.is_some(), diagnostics);
        replaced.map_or(Ok(()), |replaced| refusals::refuse_volumes_of_predecessor(&goal, replaced))?;
        match &self.settings.source {
            Some(source) if !source.options.is_full && source.options.storage.is_some() => Err(Diagnostic::error(
                "A linked clone cannot choose its storage",
                "It stays beside its template's disks. Make a full clone, or leave the storage out.",
            )
            .at("clone")),
            _ if self.config.has_unknown() => Ok(()),
            _ => {
                refusals::check_volumes(&goal, hardware)?;
                if self.settings.is_from_nothing() { hardware.creation(&goal).map(drop) } else { Ok(()) }
            }
        }
    }

    /// The state keeps the configured node, so that a guest which HA moved is no change.
    pub fn node(&self, planned: &mut Value, diagnostics: &mut Diagnostics) -> Option<Path> {
        if self.config.get("node_name").as_text().is_none() && !self.config.get("node_name").is_unknown() {
            self.allowed_nodes(planned, diagnostics);
            return None;
        }
        let (actual, wanted) = (node_of(self.prior, self.record), planned.get("node_name"));
        let is_edited = wanted != self.prior.get("node_name");
        if is_edited && wanted.as_str() != Some(actual) && self.config.get("migrate").is_unknown() {
            let cure = "It decides whether the guest is moved or replaced. Give it a value that is known at plan.";
            diagnostics.push(Diagnostic::error("`migrate` is not known yet", cure).at("migrate"));
            return None;
        }
        if wanted.as_str() == Some(actual) || (is_edited && self.settings.migrates) {
            return None;
        }
        // Right after an import, a difference is no edit: the guest had moved before.
        if is_edited && (self.record.is_applied || self.record.is_from_bpg) {
            return Some("node_name".into());
        }
        let wanted = wanted.as_str().unwrap_or("another node");
        let detail = format!("It is managed where it is, and not moved. Set `node_name = \"{actual}\"` to say so.");
        let summary = format!("{} is on node {actual}, not on {wanted}", self.name());
        diagnostics.push(Diagnostic::warning(summary, detail).at("node_name"));
        None
    }

    /// A guest moves only if `migrate` is set and an edit of the list has ruled its node out.
    fn allowed_nodes(&self, planned: &mut Value, diagnostics: &mut Diagnostics) {
        let (actual, allowed) = (node_of(self.prior, self.record), self.config.get("allowed_nodes"));
        if allowed.items().contains(&actual.into()) {
            return;
        }
        let may_migrate = self.settings.migrates || self.config.get("migrate").is_unknown();
        if may_migrate && planned.get("allowed_nodes") != self.prior.get("allowed_nodes") {
            planned.set("node_name", Value::Unknown);
        } else if !allowed.has_unknown() {
            let summary = format!("{} is on node {actual}, which `allowed_nodes` leaves out", self.name());
            let detail = "It is managed where it is. With `migrate = true`, a change of the list moves it.";
            diagnostics.push(Diagnostic::warning(summary, detail).at("allowed_nodes"));
        }
    }

    /// Also plans `apply_impact`.
    pub fn update(&self, planned: &mut Value, diagnostics: &mut Diagnostics) -> Result<Outlook, Diagnostic> {
        self.warn_of_unlisted_devices(planned, diagnostics);
        self.warn_of_unused_archive(planned, diagnostics);
        let is_resumed = self.resume_turn(planned, diagnostics);
        let is_idle = planned == self.prior && !is_resumed && Rebuild::noted_in(self.record).is_none();
        if is_idle && owed_keys(self.model, self.record, self.settings, self.config).is_empty() {
            self.warn_of_pending(diagnostics);
            return Ok(Outlook::default());
        }
        let (hardware, change) =
            (self.model.hardware(), Transition { prior: self.prior, planned, config: self.config });
        extra::refuse_missing_devices(self.model.spec().attrs, self.prior, planned, self.config)?;
        let intent = Intent::new(self.model, self.record, self.settings, change);
        self.review_root_only(&intent.edits, false, diagnostics);
        let mut goal = intent.goal(self.vmid(), self.settings);
        let steps = self.steps(&intent, &mut goal)?;
        migration::refuse_unplanned_moves(&goal, hardware, &steps)?;
        if !self.may_a_disk_grow {
            warn_of_foreign_growth(&goal, diagnostics);
        }
        let contract = Contract::new(hardware, &intent, &goal, &steps);
        if intent.takes_a_snapshot(self.settings) {
            safeguards::refuse_what_a_snapshot_blocks(&goal, hardware, &steps)?;
        }
        self.review_rollout(&intent, &contract, &goal, diagnostics)?;
        let rebuilding = contract.rebuild.as_ref().map(|_| "it is rebuilt".to_owned());
        self.review_power(&intent, rebuilding.or_else(|| goal.needs_power_off(hardware, &steps)), diagnostics)?;
        if !contract.may_restart && intent.ends_running != Some(false) {
            self.warn_of_pending(diagnostics);
        }

        let power_may_change = intent.ends_running.is_some_and(|ends_running| ends_running != intent.was_running())
            || ["template", "started"].iter().any(|name| planned.get(name).is_unknown());
        let impact = impact::of(self.model, &intent, &contract, change);
        let is_open = impact.is_unknown() && intent.was_running() && self.settings.may_restart && contract.may_migrate;
        let addresses_may_change = power_may_change || intent.changes_networking || contract.may_restart || is_open;
        planned.set(impact::NAME, impact);
        Ok(Outlook { addresses_may_change, contract, intent: Some(intent) })
    }

    /// What looks wrong may only be incomplete, so each unknown is taken for what would be accepted.
    fn steps(&self, intent: &Intent, goal: &mut Goal<'_>) -> Result<Vec<Step>, Diagnostic> {
        let is_open = |name: &str| self.config.get(name).has_unknown();
        if is_open("protection") {
            goal.wanted.remove("protection");
        }
        let is_a_volume_open = intent.edits.iter().any(|edit| {
            let is_of_a_volume = matches!(edit.place.sub_key, Some("storage" | "source"));
            edit.is_unknown() && (is_of_a_volume || (edit.attr.is_none() && edit.place.sub_key.is_none()))
        });
        let is_migration_open = goal.new_node().is_some() && self.config.has_unknown();
        if goal.new_node() == Some(UNKNOWN_NODE) {
            goal.surroundings = Surroundings::UNKNOWN;
        }
        match goal.steps(self.model.hardware()) {
            Err(_) if is_migration_open || is_a_volume_open => {
                let migration =
                    goal.new_node().map(|node| Step::Migrate { node: node.to_owned(), storages: [].into() });
                Ok(Vec::from_iter(migration))
            }
            steps => steps,
        }
    }

    fn review_power(
        &self,
        intent: &Intent,
        power_off: Option<String>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        if !intent.was_running() || intent.is_stop_written() {
            return Ok(());
        }
        let (name, is_open) = (self.name(), self.config.get("started").is_unknown());
        let mut warn = |event: &str, detail: String| {
            diagnostics.push(Diagnostic::warning(format!("{name} will be {event}"), detail))
        };
        if intent.ends_running == Some(false) {
            let reason = "a template never runs";
            if self.config.get("reboot_after_update").as_bool() == Some(false) && !is_open {
                return Err(restart::forbidden(&name, reason));
            }
            warn("shut down", format!("That is because {reason}."));
            return Ok(());
        }
        match power_off {
            Some(_) if !self.settings.may_restart && is_open => {}
            Some(reason) if !self.settings.may_restart => return Err(restart::forbidden(&name, &reason)),
            Some(reason) => warn("restarted", format!("That is because {reason}.")),
            None if intent.may_restart() => warn(
                "restarted",
                format!(
                    "The restart is left out if Proxmox can change {} in the running guest.",
                    intent.restart_causes.join(", ")
                ),
            ),
            None => {}
        }
        Ok(())
    }

    fn warn_of_pending(&self, diagnostics: &mut Diagnostics) {
        let keys = Facts::of(self.record).pending.keys;
        if !keys.is_empty() {
            let detail = format!(
                "The state has the new {}, and the guest runs with the old until it is next started.",
                keys.join(", ")
            );
            diagnostics
                .push(Diagnostic::warning(format!("{} has changes that wait for a restart", self.name()), detail));
        }
    }

    fn review_root_only(&self, edits: &[Edit], is_fatal: bool, diagnostics: &mut Diagnostics) {
        let Some(user) = self.user_other_than_root else { return };
        for edit in edits.iter().filter(|edit| edit.is_change() && !edit.is_unknown() && is_root_only(self.model, edit))
        {
            let key = Key::of(&edit.place.key).name();
            let refuser = match edit.place.sub_key {
                Some("romfile") => "That is for its `rom_file`. Proxmox VE 9.2, like late updates of 8.4,",
                _ => "Proxmox",
            };
            let detail = format!(
                "{refuser} will refuse it from {user}, and from root's API tokens too. Log in with `username = \"root@pam\"` \
                 and its password, or set it on a template and clone that."
            );
            let say = if is_fatal || self.is_strict { Diagnostic::error } else { Diagnostic::warning };
            diagnostics.push(say(format!("Only root@pam may change `{key}`"), detail));
        }
    }

    fn warn_of_unlisted_devices(&self, planned: &Value, diagnostics: &mut Diagnostics) {
        if self.record.origin != Origin::Imported || self.record.is_applied {
            return;
        }
        for attr in self.model.spec().attrs {
            let Some(group) = attr.group().filter(|group| matches!(group.slots, Slots::Named(_) | Slots::Numbered(_)))
            else {
                continue;
            };
            let written = self.config.get(attr.name);
            let others = group.entries(planned.get(attr.name)).into_iter();
            let others = others.filter(|(name, entry)| group.entry(written, name).is_null() && !group.is_void(entry));
            let slots = others.filter_map(|(name, _)| group.own_slot(&name));
            let slots: Vec<String> = slots.map(|slot| Key::of(&slot).name()).collect();
            if !slots.is_empty() && !group.entries(written).is_empty() {
                let summary =
                    format!("{} has {}, which no `{}` block describes", self.name(), slots.join(", "), attr.name);
                let detail = "That is left alone. To manage it, add a block; to be rid of it, remove it in Proxmox, \
                              under the guest's hardware or resources.";
                diagnostics.push(Diagnostic::warning(summary, detail).at(attr.name));
            }
        }
    }
}

fn warn_of_foreign_growth(goal: &Goal<'_>, diagnostics: &mut Diagnostics) {
    for key in Key::all_in(goal.live).filter(|key| key.holds_data()) {
        let volume = volume_in(goal.live, key).filter(|volume| goal.owns(volume) == Some(false));
        let grows = size_in(goal.live, key).zip(size_in(&goal.wanted, key)).is_some_and(|(old, new)| new > old);
        if let Some(volume) = volume.filter(|volume| grows && volume_in(&goal.wanted, key).as_ref() == Some(volume)) {
            let detail =
                format!("{volume} has another owner, and only that can grow it. Give `size` the size that it has.");
            diagnostics.push(Diagnostic::warning(format!("This does not grow {}", key.name()), detail));
        }
    }
}

pub fn is_root_only(model: &dyn Model, edit: &Edit) -> bool {
    let rule = table::declared_at(model.spec().attrs, &edit.place).attr.and_then(|attr| attr.root_only);
    rule.is_some_and(|rule| (rule.covers)(edit.text.as_deref().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::super::toy::{Toy, state};
    use super::*;

    /// Reviews an edit of an applied guest, and gives the path that replaces it, with the summary of each diagnostic.
    fn review(config: Value) -> (Option<Path>, Vec<String>) {
        let (mut record, mut diagnostics) = (Record::new(Origin::Created), Diagnostics::new());
        record.is_applied = true;
        let (prior, settings) = (&state([]), &Toy.settings(&config, &record));
        let review = Review {
            may_a_disk_grow: false,
            model: &Toy,
            user_other_than_root: Some("ci@pve"),
            is_strict: false,
            record: &record,
            settings,
            prior,
            config: &config,
        };
        let replaces = review.node(&mut config.clone(), &mut diagnostics);
        let error = review.update(&mut config.clone(), &mut diagnostics).err();
        (replaces, diagnostics.into_iter().chain(error).map(|said| said.summary).collect())
    }

    #[test]
    fn another_node_replaces_the_guest_unless_it_may_migrate() {
        let moved = |more: (&str, Value)| review(state([("node_name", "pve2".into()), ("migrate", true.into()), more]));
        assert_eq!(moved(("migrate", false.into())).0, Some("node_name".into()));
        assert_eq!(moved(("name", "a".into())), (None, vec!["VM 100 will be restarted".to_owned()]));
        assert_eq!(moved(("reboot_after_update", false.into())).1, ["VM 100 must be off for this change"]);
    }

    #[test]
    fn only_a_value_that_is_for_root_gets_the_warning() {
        assert_eq!(review(state([("console", "/dev/ttyS0".into())])).1, ["Only root@pam may change `serial`"]);
        assert_eq!(review(state([("console", "socket".into())])).1, [""; 0]);
    }
}
