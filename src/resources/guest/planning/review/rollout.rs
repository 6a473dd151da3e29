//! What a plan tells of a guest's turn in its group.

use pve::guest::GuestKind;
use tfplug::{Diagnostic, Diagnostics, Value};

use super::Review;
use crate::resources::guest::planning::contract::Contract;
use crate::resources::guest::planning::contract::facts::Facts;
use crate::resources::guest::planning::intent::Intent;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::{has_agent, volume_in};
use crate::resources::guest::planning::rollout::not_rolled;
use crate::resources::guest::planning::rollout::rebuild::{Rebuild, system_key};
use crate::resources::guest::planning::safeguards::refuse_skipped;
use crate::resources::guest::planning::step::Goal;

impl Review<'_> {
    /// Whether an earlier apply has left the guest in the middle of its turn.
    pub(super) fn resume_turn(&self, planned: &mut Value, diagnostics: &mut Diagnostics) -> bool {
        let Some(turn) = Facts::of(self.record).unfinished_turn else { return false };
        if turn.is_serving && self.config.get("started").is_null() {
            planned.set("started", true);
        }
        let mut detail = format!("It counts as down in the group {}, until this apply has made it ready.", turn.group);
        if turn.swap.is_some() {
            detail += " Its rebuild is taken back first, which deletes the new volumes. This plan shows the old ones.";
        }
        diagnostics.push(Diagnostic::warning(format!("{} has an unfinished turn", self.name()), detail));
        true
    }

    pub(super) fn review_rollout(
        &self,
        intent: &Intent,
        contract: &Contract,
        goal: &Goal<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        if let Some(rebuild) = &contract.rebuild {
            self.review_rebuild(rebuild, intent, goal, diagnostics)?;
        }
        if intent.was_running() && intent.ends_running == Some(false) {
            diagnostics.extend(not_rolled(self.config, "A shutdown", "A guest that is meant to be off has no turn."));
        }
        let rollout = &self.settings.rollout;
        let is_mute = self.model.hardware().kind() == GuestKind::Vm
            && !has_agent(&goal.wanted)
            && !self.config.get("agent").has_unknown();
        if is_mute && !rollout.readiness.command.is_empty() {
            let cure = "Add `agent { enabled = true }`, and install qemu-guest-agent in the guest.";
            return Err(Diagnostic::error("`ready_command` needs the guest agent", cure).at("rollout"));
        }
        if is_mute && rollout.is_set() && contract.may_restart {
            let detail = "Without a guest agent, a VM counts as ready as soon as it is started. The next one then goes \
                          down while it still boots. Add `agent { enabled = true }`.";
            let summary = format!("Nothing shows when a VM of the group {} is ready", rollout.group);
            diagnostics.push(Diagnostic::warning(summary, detail).at("rollout"));
        }
        Ok(())
    }

    fn review_rebuild(
        &self,
        rebuild: &Rebuild,
        intent: &Intent,
        goal: &Goal<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let name = self.name();
        if goal.live.is_on("protection") || goal.wanted.is_on("protection") {
            let cure = "A rebuild deletes its system disk. Apply `protection = false` first.";
            return Err(Diagnostic::error(format!("{name} is protected from being rebuilt"), cure).at("protection"));
        }
        if intent.facts.has_snapshots {
            return Err(super::safeguards::snapshots_in_the_way(&name));
        }
        if self.settings.backup_storage.is_some() {
            let mut skipped = intent.facts.skipped_by_backup.clone();
            skipped.retain(|(skipped, _)| rebuild.keys().any(|key| key.name() == *skipped));
            refuse_skipped(&name, &skipped)?;
        }
        let system = system_key(goal.live);
        let (certain, possible): (Vec<_>, Vec<_>) =
            rebuild.keys().partition(|key| Some(*key) == system || rebuild.from_images.contains(&key.to_string()));
        let names = |keys: &[Key<'_>]| {
            let name = |key: &Key<'_>| format!("{} ({})", key.name(), volume_in(goal.live, *key).unwrap_or_default());
            Vec::from_iter(keys.iter().map(name)).join(" and ")
        };
        let lost = match (names(&certain), names(&possible)) {
            (certain, possible) if possible.is_empty() => certain,
            (certain, possible) if certain.is_empty() => format!("{possible}, where the new template has that slot,"),
            (certain, possible) => format!("{certain}, and on {possible} where the new template has that slot,"),
        };
        let detail = format!(
            "All data on {lost} will be lost, once the guest is ready on its new system. Its other volumes and its \
             settings stay. The CLI takes this for an update, so `prevent_destroy` cannot see a rebuild. \
             `protection = true` refuses one."
        );
        diagnostics.push(Diagnostic::warning(format!("{name} will be rebuilt"), detail));
        Ok(())
    }
}
