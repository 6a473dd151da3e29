//! `apply_impact`: the contract in a few words, for those who read a saved plan.
//!
//! Only a plan holds words. The state always has an empty list, so the attribute makes no diff, and shows again in the
//! next plan that has the same impact.

use tfplug::Value;

use super::{Contract, Disturbance};
use crate::resources::guest::planning::intent::Intent;
use crate::resources::guest::planning::intent::restart;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::Model;
use crate::table::{Transition, write_only};

pub const NAME: &str = "apply_impact";

/// The arguments that decide it whether or not the guest runs.
const DECIDERS: [&str; 10] = [
    "node_name",
    "allowed_nodes",
    "migrate",
    "started",
    "template",
    "disk",
    "efi_disk",
    "tpm_state",
    "mount_point",
    "delete",
];

pub fn none() -> Value {
    Value::List(Vec::new())
}

pub fn of(model: &dyn Model, intent: &Intent, contract: &Contract, change: Transition<'_>) -> Value {
    if is_undecided(model, intent, contract, change) {
        return Value::Unknown;
    }
    let has = |disturbance| contract.volumes_for(disturbance).next().is_some();
    let goes_down = contract.may_restart || intent.ends_running == Some(false);
    let words = [
        ("restart", contract.may_restart),
        ("migrate", contract.may_migrate),
        ("detach", has(Disturbance::Detach) || (goes_down && has_a_pending_detach(intent))),
        ("move", has(Disturbance::Move)),
        ("rebuild", contract.rebuild.is_some()),
    ];
    match Vec::from_iter(words.into_iter().filter_map(|(word, applies)| applies.then_some(word))) {
        words if words.is_empty() => change.prior.get(NAME).clone(),
        words => Value::list(words),
    }
}

/// The state no longer has such a volume, but the guest runs with it until its restart.
fn has_a_pending_detach(intent: &Intent) -> bool {
    intent
        .facts
        .pending
        .keys
        .iter()
        .any(|key| key.parse::<pve::Slot>().is_ok() && Key::named(&intent.before, key).is_none())
}

fn is_undecided(model: &dyn Model, intent: &Intent, contract: &Contract, change: Transition<'_>) -> bool {
    let is_open = |name: &str| change.config.get(name).has_unknown();
    let may_need_a_restart = || {
        let mut unknown = intent.edits.iter().filter(|edit| edit.is_unknown());
        is_open("reboot_after_update")
            || !write_only::edits(model.spec().attrs, change).is_empty()
            || unknown.any(|edit| {
                Key::of(&edit.place.key) == Key::CloudInit || restart::may_be_needed(model, &intent.before, edit)
            })
    };
    change.config.has_unknown()
        && (DECIDERS.into_iter().any(is_open)
            || contract.rebuild.is_some()
            || contract.may_migrate
            || (intent.was_running() && may_need_a_restart()))
}
