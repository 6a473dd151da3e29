//! What an update will do, worked out from its two states.

pub mod restart;

use super::extra;
use super::rollout::rebuild::Rebuild;
use super::safeguards::calls_for_a_snapshot;
use super::step::Goal;
use pve::Vmid;
use tfplug::Value;

use super::contract::facts::Facts;
use super::key::Key;
use super::model::Model;
use super::settings::Settings;
use super::state::{RESTART_OWED_NOTE, node_of, view_of};
use crate::table::{Edit, Keys, MASK, Record, Transition, write_only};

pub const UNKNOWN_NODE: &str = "(known after apply)";

/// What an update will do. The plan and the apply both work it out from the two states, and so agree.
pub struct Intent {
    pub before: Keys,
    pub edits: Vec<Edit>,
    /// `None` leaves the power as it is.
    pub ends_running: Option<bool>,
    /// The keys that a running guest might take only at a restart.
    pub restart_causes: Vec<String>,
    /// The config keys that an earlier apply left waiting for a restart.
    pub owed_keys: Vec<String>,
    pub changes_networking: bool,
    pub facts: Facts,
    pub rebuild: Option<Rebuild>,
    is_restart_allowed: bool,
}

impl Intent {
    pub fn new(model: &dyn Model, record: &Record, settings: &Settings, change: Transition<'_>) -> Self {
        let Transition { prior, planned, .. } = change;
        let hardware = model.hardware();
        let mut before = view_of(model.spec().attrs, prior);
        before.set(Key::Node, node_of(prior, record));
        let facts = Facts::of(record);
        facts.complete(&mut before);
        let owed_keys = owed_keys(model, record, settings, change.config);
        let mut edits = model.edits(prior, planned);
        extra::amend_removals(&mut edits, model.spec().attrs, record, change.config);
        edits.extend(write_only::edits(model.spec().attrs, change));
        // The first update after an import only records a password: the guest has had it all along.
        edits.retain(|edit| record.is_applied || edit.text.is_none() || before.get(&edit.place.key) != Some(MASK));
        let node = planned.get("node_name");
        if settings.migrates && node != prior.get("node_name") && node.as_str() != before.get(Key::Node) {
            edits.push(Edit::of_key(Key::Node, node.as_str().or(Some(UNKNOWN_NODE))));
        }

        let edit_of = |key| edits.iter().find(|edit| Key::of(&edit.place.key) == key && !edit.is_unknown());
        let is_template =
            edit_of(Key::Setting("template")).map_or(before.is_on("template"), |edit| edit.text.is_some());
        let ends_running = if is_template {
            Some(false)
        } else if facts.unfinished_turn.is_some() {
            // The update of another guest of its group may start it meanwhile.
            planned.get("started").as_bool()
        } else {
            edit_of(Key::Started).map(|edit| edit.text.as_deref() == Some("1"))
        };
        let changes = || edits.iter().filter(|edit| edit.is_change());
        let mut restart_causes: Vec<String> = changes()
            .filter(|edit| restart::may_be_needed(model, &before, edit))
            .map(|edit| Key::of(&edit.place.key).name())
            .chain(owed_keys.clone())
            .collect();
        restart_causes.sort();
        restart_causes.dedup();
        let changes_networking = changes().any(|edit| hardware.affects_addresses(edit));
        Self {
            before,
            edits,
            ends_running,
            restart_causes,
            owed_keys,
            changes_networking,
            facts,
            rebuild: Rebuild::noted_in(record),
            is_restart_allowed: settings.may_restart,
        }
    }

    pub fn was_running(&self) -> bool {
        self.before.is_on(Key::Started) && !self.before.is_on("template")
    }

    /// Nothing in such an update depends on whether the guest has been started since.
    pub fn only_relabels_a_stopped_guest(&self) -> bool {
        let is_a_label = |edit: &Edit| ["description", "name", "tags"].contains(&edit.place.key.as_str());
        self.facts.vmid.is_some()
            && !self.facts.is_running
            && self.ends_running.is_none()
            && self.restart_causes.is_empty()
            && self.edits.iter().all(is_a_label)
    }

    /// Whether the plan shows `started` going to false.
    pub fn is_stop_written(&self) -> bool {
        self.edits.iter().any(|edit| Key::of(&edit.place.key) == Key::Started && edit.text.as_deref() == Some("0"))
    }

    /// That renames every volume.
    pub fn may_become_a_template(&self) -> bool {
        let is_of_the_flag = |edit: &&Edit| Key::of(&edit.place.key) == Key::Setting("template");
        !self.before.is_on("template")
            && self.edits.iter().filter(is_of_the_flag).any(|edit| edit.is_unknown() || edit.text.is_some())
    }

    /// The goal as the plan sees it.
    pub fn goal<'a>(&'a self, vmid: Option<Vmid>, settings: &'a Settings) -> Goal<'a> {
        Goal::new(vmid, &self.before, &self.edits, &settings.images).within(&self.facts.surroundings)
    }

    /// A rebuild has the old volumes as its way back, and a snapshot would keep it from freeing them.
    pub fn takes_a_snapshot(&self, settings: &Settings) -> bool {
        let is_possible = self.rebuild.is_none() && !self.before.is_on("template");
        settings.takes_snapshots && is_possible && self.edits.iter().any(calls_for_a_snapshot)
    }

    pub fn may_restart(&self) -> bool {
        self.is_restart_allowed && !self.restart_causes.is_empty()
    }
}

/// A failed apply notes what it left waiting. Of a killed one, only a pending change that the configuration asks for tells.
pub fn owed_keys(model: &dyn Model, record: &Record, settings: &Settings, config: &Value) -> Vec<String> {
    let mut keys =
        Vec::from_iter(record.notes.get(RESTART_OWED_NOTE).iter().flat_map(|keys| keys.split(',').map(str::to_owned)));
    let Facts { pending, unfinished_turn, .. } = Facts::of(record);
    keys.extend(unfinished_turn.into_iter().flat_map(|turn| turn.keys));
    if settings.may_restart && !(pending.unrecorded.is_empty() && pending.removals.is_empty()) {
        keys.extend(pending.asked_for(&extra::edits(model.spec().attrs, &Value::Null, config)));
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::super::toy::{Toy, state};
    use super::*;

    fn intent(record: &Record, planned: &Value) -> Intent {
        let change = Transition { prior: &state([]), planned, config: planned };
        Intent::new(&Toy, record, &Toy.settings(planned, record), change)
    }

    #[test]
    fn only_what_waits_for_a_restart_causes_one() {
        let mut record = Record::default();
        let planned = state([("name", "a".into()), ("cores", 2_i64.into())]);
        assert_eq!(intent(&record, &planned).restart_causes, ["cores"]);
        assert!(
            !intent(&record, &state([("cores", 2_i64.into()), ("reboot_after_update", false.into())])).may_restart()
        );
        record.notes.insert(RESTART_OWED_NOTE.to_owned(), "ciuser".to_owned());
        assert_eq!(intent(&record, &state([])).restart_causes, ["ciuser"]);
    }

    #[test]
    fn the_power_is_left_alone_unless_the_plan_changes_it() {
        let ends_running = |planned| intent(&Record::default(), &planned).ends_running;
        assert_eq!(ends_running(state([("cores", 2_i64.into())])), None);
        assert_eq!(ends_running(state([("started", Value::Unknown)])), None);
        assert_eq!(ends_running(state([("started", false.into())])), Some(false));
        assert_eq!(ends_running(state([("template", true.into())])), Some(false));
    }
}
