//! The first guard: what a plan allows its apply to disturb.
//!
//! A contract follows from the two states and from the [`Facts`](facts::Facts) of the refresh, and never from the cluster. So the
//! apply can work out again what the plan showed, and hold each step that it finds against that.

pub mod facts;
pub mod impact;

use std::collections::{BTreeMap, BTreeSet};

use super::intent::Intent;
use super::key::Key;
use super::kinds::{storage_in, volume_in};
use super::model::Hardware;
use super::rollout::rebuild::Rebuild;
use super::step::{Goal, Step};
use crate::table::Keys;

/// What a step does to a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disturbance {
    /// Its options change.
    Edit,
    Grow,
    /// It goes to another storage or format, and gets a new name.
    Move,
    /// It may get a new name as its guest migrates or becomes a template.
    Carry,
    Detach,
}

/// Each key that holds data and that the step disturbs.
pub fn disturbances<'a>(live: &'a Keys, step: &Step) -> Vec<(Disturbance, Key<'a>)> {
    let of_key = |key: Key<'a>| {
        let name = key.name_in(live);
        let disturbance = match step {
            Step::Configure(patch) if patch.delete.contains(&name) => Disturbance::Detach,
            Step::Configure(patch) => {
                let (text, volume) = (patch.set.get(&name)?, volume_in(live, key).unwrap_or_default());
                if text.split(',').next() == Some(&volume) { Disturbance::Edit } else { Disturbance::Detach }
            }
            Step::Resize { slot, .. } if slot.to_string() == name => Disturbance::Grow,
            Step::Move { slot, .. } if slot.to_string() == name => Disturbance::Move,
            Step::Migrate { storages, .. } if storage_in(live, key).is_some_and(|own| storages.contains_key(&own)) => {
                Disturbance::Move
            }
            Step::Migrate { .. } | Step::Template => Disturbance::Carry,
            _ => return None,
        };
        Some((disturbance, key))
    };
    Key::all_in(live).filter(|key| key.holds_data()).filter_map(of_key).collect()
}

/// The volumes that the step takes from under their names. A migration leaves those on shared storage where they are.
pub fn renamed_volumes(goal: &Goal<'_>, step: &Step) -> Vec<String> {
    let is_a_migration = matches!(step, Step::Migrate { .. });
    let moved = disturbances(goal.live, step)
        .into_iter()
        .filter(|(disturbance, _)| matches!(disturbance, Disturbance::Move | Disturbance::Carry));
    let unused = goal.live.iter().filter(|(key, _)| is_a_migration && matches!(Key::of(key), Key::Unused(_)));
    let stays = |volume: &str| {
        is_a_migration
            && volume.split(':').next().and_then(|storage| goal.surroundings.is_shared(storage)) == Some(true)
    };
    let volumes =
        moved.filter_map(|(_, key)| volume_in(goal.live, key)).chain(unused.map(|(_, volume)| volume.to_owned()));
    volumes.filter(|volume| !stays(volume)).collect()
}

#[derive(Debug, Default)]
pub struct Contract {
    pub may_restart: bool,
    pub may_stop: bool,
    pub may_migrate: bool,
    /// The volumes that it replaces and frees.
    pub rebuild: Option<Rebuild>,
    allowed: BTreeSet<(Disturbance, String)>,
    /// The volume that each key should hold. `None` where the state does not name it.
    volumes: BTreeMap<String, Option<String>>,
}

impl Contract {
    /// `goal` and `steps` are those of the plan.
    pub fn new(hardware: &dyn Hardware, intent: &Intent, goal: &Goal<'_>, steps: &[Step]) -> Self {
        let planned = steps.iter().flat_map(|step| disturbances(goal.live, step));
        let mut allowed = BTreeSet::from_iter(planned.map(|(disturbance, key)| (disturbance, key.to_string())));
        // A volume that this apply attaches is brought to its size and storage afterwards.
        for key in Key::all_in(&goal.wanted).filter(|key| key.holds_data()) {
            if goal.live.get(key).is_none() || allowed.contains(&(Disturbance::Detach, key.to_string())) {
                allowed
                    .extend([Disturbance::Grow, Disturbance::Move].map(|disturbance| (disturbance, key.to_string())));
            }
        }
        let data = Key::all_in(goal.live).filter(|key| key.holds_data());
        let mut rebuild = intent.rebuild.clone();
        for rebuild in rebuild.iter_mut() {
            rebuild.retain(|key| {
                goal.live.get(key).is_some() && !allowed.contains(&(Disturbance::Detach, key.to_string()))
            });
        }
        let is_disturbed = intent.may_restart() || rebuild.is_some() || goal.needs_power_off(hardware, steps).is_some();
        let is_resumed = intent.facts.unfinished_turn.is_some();
        Self {
            may_restart: is_resumed || (intent.was_running() && intent.ends_running != Some(false) && is_disturbed),
            may_stop: is_resumed || intent.was_running() || intent.is_stop_written(),
            rebuild,
            may_migrate: steps.iter().any(|step| matches!(step, Step::Migrate { .. })),
            allowed,
            volumes: data.map(|key| (key.to_string(), volume_in(goal.live, key))).collect(),
        }
    }

    /// The volumes, of those that the guest has now, that it may do this to.
    pub fn volumes_for(&self, wanted: Disturbance) -> impl Iterator<Item = Option<&str>> {
        let is_replaced = move |key: &String| {
            wanted != Disturbance::Detach && self.allowed.contains(&(Disturbance::Detach, key.clone()))
        };
        let keys = self.allowed.iter().filter(move |(disturbance, key)| *disturbance == wanted && !is_replaced(key));
        keys.filter_map(|(_, key)| self.volumes.get(key)).map(Option::as_deref)
    }

    /// Says in a sentence how a step would do more than the plan showed, if it would.
    pub fn breach(&self, live: &Keys, step: &Step) -> Option<String> {
        if matches!(step, Step::Migrate { .. }) && !self.may_migrate {
            return Some("It is on another node, and would have to migrate.".to_owned());
        }
        disturbances(live, step).into_iter().find_map(|(disturbance, key)| {
            let verb = match disturbance {
                _ if self.allowed.contains(&(disturbance, key.to_string())) => None,
                Disturbance::Edit | Disturbance::Carry => None,
                Disturbance::Grow => Some("grown"),
                Disturbance::Move => Some("moved"),
                Disturbance::Detach => Some("detached"),
            };
            let volume = volume_in(live, key).unwrap_or_default();
            self.other_volume(live, key)
                .or_else(|| Some(format!("{} ({volume}) would have to be {}.", key.name(), verb?)))
        })
    }

    /// Says in a sentence that a key holds another volume than the plan knew of, if it does.
    pub fn other_volume(&self, live: &Keys, key: Key<'_>) -> Option<String> {
        let (name, volume) = (key.name(), volume_in(live, key).unwrap_or_default());
        match self.volumes.get(&key.to_string()) {
            None => Some(format!("Someone added {name} ({volume}) after the plan was made.")),
            Some(Some(expected)) if *expected != volume => {
                Some(format!("{name} holds {volume}, where the plan had {expected}."))
            }
            Some(_) => None,
        }
    }

    /// Takes the volume that `view` has under a key for the planned one.
    pub fn expect(&mut self, key: Key<'_>, view: &Keys) {
        self.volumes.insert(key.to_string(), volume_in(view, key));
    }

    /// Takes the new names that a step of our own may have left in `view`.
    pub fn follow(&mut self, step: &Step, view: &Keys) {
        let is_touched = |key: &Key<'_>| match step {
            Step::Migrate { .. } | Step::Template => true,
            Step::Move { slot, .. } => slot.to_string() == key.name_in(view),
            _ => step.keys().contains(&key.name_in(view)),
        };
        let touched = Key::all_in(view).filter(|key| key.holds_data()).filter(is_touched);
        self.volumes.extend(touched.map(|key| (key.to_string(), volume_in(view, key))));
    }
}

#[cfg(test)]
mod tests {
    use pve::guest::{ConfigPatch, MoveOptions};
    use pve::{Size, Slot};

    use super::*;

    #[test]
    fn a_step_keeps_to_the_planned_volume_under_whatever_name_we_gave_it() {
        let view = |text: &str| Keys::from_iter([("disk/scsi0", text)]);
        let (key, slot) = ("disk/scsi0".to_owned(), Slot::Scsi(0));
        let mut contract = Contract {
            allowed: [(Disturbance::Move, key.clone()), (Disturbance::Grow, key.clone())].into(),
            volumes: [(key, Some("a:one".to_owned()))].into(),
            ..Contract::default()
        };
        let (grow, moved) = (Step::Resize { slot, size: Size::from_gib(9) }, view("storage=b,volume=two"));
        assert_eq!(contract.breach(&moved, &grow).unwrap(), "scsi0 holds b:two, where the plan had a:one.");
        contract.follow(&Step::Move { slot, to: MoveOptions { storage: "b".into(), format: None } }, &moved);
        assert_eq!(contract.breach(&moved, &grow), None);
        let detach = Step::Configure(ConfigPatch { delete: vec!["scsi0".into()], ..ConfigPatch::default() });
        assert_eq!(contract.breach(&moved, &detach).unwrap(), "scsi0 (b:two) would have to be detached.");
    }
}
