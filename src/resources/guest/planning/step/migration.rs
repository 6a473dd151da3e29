//! The steps that take a guest to another node.

use std::collections::BTreeMap;

use tfplug::Diagnostic;

use super::{Goal, Step};
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::{storage_in, volume_in};
use crate::resources::guest::planning::model::Hardware;
use crate::table::Keys;

/// All of the hardware's steps. Those after the migration are worked out for the guest as it arrives, so that none is
/// listed which the migration makes needless.
pub fn steps(goal: &Goal<'_>, hardware: &dyn Hardware, node: &str) -> Result<Vec<Step>, Diagnostic> {
    let departure = hardware.departure(goal);
    let stays = |key: &Key<'_>| departure.keys().all(|name| *name != key.name_in(goal.live));
    let (mut storages, mut moved_first) = (BTreeMap::new(), goal.live.clone());
    for key in Key::all_in(goal.live).filter(stays) {
        if let Some(tie) = hardware.tie(goal, key).or_else(|| local_tie(goal, key)) {
            return Err(refusal(goal, hardware, node, &tie));
        }
        let Some((from, to)) = storage_in(goal.live, key).zip(storage_in(&goal.wanted, key)) else { continue };
        if from == to || matches!(key, Key::Cdrom(_)) || !goal.surroundings.lacks(node, &from) {
            continue;
        }
        if must_move_first(goal, &from, &to) {
            moved_first.put_sub(key, if key.is_mount() { "source" } else { "storage" }, Some(&to));
        } else {
            storages.entry(from).or_insert(to);
        }
    }
    for key in Key::all_in(goal.live).filter(stays) {
        let is_lacking = |storage: &String| goal.surroundings.lacks(node, storage) && !storages.contains_key(storage);
        if let Some(storage) = storage_in(&moved_first, key).filter(is_lacking) {
            return Err(refusal(goal, hardware, node, &stranded(key, &storage)));
        }
    }

    let mut steps = Vec::from_iter(Step::configuring(departure));
    steps.extend(hardware.steps(&Goal { wanted: moved_first, ..*goal })?);
    let (arrived, wanted) = (mapped(goal.live, &storages), mapped(&goal.wanted, &storages));
    steps.push(Step::Migrate { node: node.to_owned(), storages });
    steps.extend(hardware.steps(&Goal { live: &arrived, wanted, ..*goal })?);
    Ok(steps)
}

fn refusal(goal: &Goal<'_>, hardware: &dyn Hardware, node: &str, tie: &str) -> Diagnostic {
    Diagnostic::error(format!("{} cannot migrate to {node}", goal.name(hardware)), tie).at("node_name")
}

fn stranded(key: Key<'_>, storage: &str) -> String {
    format!(
        "{} is on {storage}, which that node does not have. Set its `datastore_id` or `volume` to a storage there.",
        key.name()
    )
}

/// Proxmox takes along only the guest's own disks.
fn local_tie(goal: &Goal<'_>, key: Key<'_>) -> Option<String> {
    let storage = storage_in(goal.live, key).filter(|storage| goal.surroundings.is_shared(storage) == Some(false))?;
    let what = match key {
        Key::Cdrom(_) => goal.live.sub(key, "file"),
        _ => volume_in(goal.live, key).filter(|volume| goal.owns(volume) == Some(false)),
    };
    Some(format!(
        "{} holds {}, which Proxmox does not take along, and {storage} is not shared. Keep it on a shared storage, or \
         remove it in the same apply.",
        key.name(),
        what?
    ))
}

/// A guest that is off cannot change the type of its storage on the way, but it can before it leaves.
fn must_move_first(goal: &Goal<'_>, from: &str, to: &str) -> bool {
    let kind = |storage| goal.surroundings.storages.get(storage).map(|facts| &facts.kind);
    let is_at_hand = !goal.surroundings.lacks(goal.live.get(Key::Node).unwrap_or_default(), to);
    !goal.live.is_on(Key::Started) && is_at_hand && kind(to).is_some_and(|to| Some(to) != kind(from))
}

/// The view with each volume on the storage that the migration puts it on.
fn mapped(view: &Keys, storages: &BTreeMap<String, String>) -> Keys {
    let mut mapped = view.clone();
    for key in Key::all_in(view).filter(|key| key.holds_data() || *key == Key::CloudInit) {
        for (field, text) in
            ["storage", "source", "volid"].into_iter().filter_map(|field| Some((field, view.sub(key, field)?)))
        {
            let (storage, name) = text.split_at(text.find(':').unwrap_or(text.len()));
            if let Some(target) = storages.get(storage) {
                mapped.put_sub(key, field, Some(&format!("{target}{name}")));
            }
        }
    }
    mapped
}

/// Proxmox maps a whole storage. That is refused for a volume which the plan shows as staying where it is.
pub fn refuse_unplanned_moves(goal: &Goal<'_>, hardware: &dyn Hardware, steps: &[Step]) -> Result<(), Diagnostic> {
    for step in steps {
        let Step::Migrate { node, storages } = step else { continue };
        for key in Key::all_in(&goal.wanted) {
            if let Some(storage) = storage_in(&goal.wanted, key).filter(|storage| storages.contains_key(storage)) {
                return Err(refusal(goal, hardware, node, &stranded(key, &storage)));
            }
        }
    }
    Ok(())
}
