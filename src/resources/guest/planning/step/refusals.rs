//! What is refused before the first step, since Proxmox would refuse it half-way or do harm in carrying it out.

use pve::{Vmid, VolumeId};
use tfplug::Diagnostic;

use super::{Goal, Step};
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::volume_in;
use crate::resources::guest::planning::model::Hardware;

pub fn check(goal: &Goal<'_>, hardware: &dyn Hardware, steps: &[Step]) -> Result<(), Diagnostic> {
    refuse_under_protection(goal, hardware, steps)?;
    if goal.live.get("parent").is_some() && goal.wanted.is_on("template") && !goal.live.is_on("template") {
        let summary = format!("{} cannot become a template", goal.name(hardware));
        return Err(Diagnostic::error(summary, "It has snapshots. Delete them first.").at("template"));
    }
    check_volumes(goal, hardware)
}

/// The part that holds for a new guest too.
pub fn check_volumes(goal: &Goal<'_>, hardware: &dyn Hardware) -> Result<(), Diagnostic> {
    let volumes = named_volumes(goal);
    for (key, volume) in &volumes {
        if let Some((other, _)) = volumes
            .iter()
            .find(|(other, same)| other != key && same == volume)
            .filter(|_| is_new_in(goal, *key, volume))
        {
            let detail = format!("Both {} and {} would hold it. Name it in only one block.", key.name(), other.name());
            return Err(Diagnostic::error(format!("{volume} would be attached twice"), detail));
        }
        if goal.wanted.is_on("template") && !goal.live.is_on("template") && goal.owns(volume) == Some(false) {
            let detail = format!(
                "{} holds {volume}, which is not its own. Proxmox would rename that too, and its owner would lose it. \
                 Remove that block first.",
                key.name()
            );
            return Err(
                Diagnostic::error(format!("{} cannot become a template", goal.name(hardware)), detail).at("template")
            );
        }
    }
    Ok(())
}

/// Each key that is to hold a volume of some guest, with that volume.
fn named_volumes<'a>(goal: &'a Goal<'_>) -> Vec<(Key<'a>, String)> {
    let named = |key: Key<'_>| {
        if matches!(key, Key::Mount(_)) { goal.wanted.sub(key, "source") } else { volume_in(&goal.wanted, key) }
    };
    let volumes = Key::all_in(&goal.wanted).filter(|key| key.holds_data()).filter_map(|key| Some((key, named(key)?)));
    volumes.filter(|(_, volume)| goal.owns(volume).is_some()).collect()
}

fn is_new_in(goal: &Goal<'_>, key: Key<'_>, volume: &str) -> bool {
    volume_in(goal.live, key).is_none_or(|old| name_of(&old) != name_of(volume))
}

/// The volumes that must exist already, since a key that does not hold them yet is to.
pub fn volumes_to_attach<'a>(goal: &'a Goal<'_>) -> Vec<(Key<'a>, VolumeId)> {
    let new = named_volumes(goal).into_iter().filter(|(key, volume)| is_new_in(goal, *key, volume));
    new.filter_map(|(key, volume)| Some((key, VolumeId::parse(&volume).ok()?))).collect()
}

/// The destroy frees the volumes that bear the vmid, and a new one may then get such a name.
pub fn refuse_volumes_of_predecessor(goal: &Goal<'_>, predecessor: Vmid) -> Result<(), Diagnostic> {
    let mut volumes = volumes_to_attach(goal).into_iter();
    volumes.find(|(_, volume)| volume.owner_vmid() == Some(predecessor)).map_or(Ok(()), |(key, volume)| {
        let detail = format!(
            "It belongs to the guest that is replaced, and {} names it. For an empty volume, name only its storage. To \
             keep data through a replacement, put it on a `proxmox_disk`.",
            key.name()
        );
        Err(Diagnostic::error(format!("{volume} would be deleted before it is attached"), detail))
    })
}

/// A volume that is to move still has its old name in the wanted view, under the new storage.
fn name_of(volume: &str) -> &str {
    volume.split_once(':').map_or(volume, |(_, name)| name)
}

/// Proxmox removes no drive of a protected VM, and changes no mount of a protected container.
fn refuse_under_protection(goal: &Goal<'_>, hardware: &dyn Hardware, steps: &[Step]) -> Result<(), Diagnostic> {
    if !goal.live.is_on("protection") || !goal.wanted.is_on("protection") {
        return Ok(());
    }
    let is_guarded = |step: &Step, key: Key<'_>| {
        let Step::Configure(patch) = step else { return false };
        let is_a_mount = |name: &String| matches!(name.parse(), Ok(pve::Slot::Root | pve::Slot::Mount(_)));
        let name = key.name_in(goal.live);
        (key.is_drive() && patch.delete.contains(&name))
            || (key.is_mount() && goal.changes(key) && patch.keys().any(is_a_mount))
    };
    let mut keys = Key::all_in(goal.live).chain(Key::all_in(&goal.wanted));
    keys.find(|key| steps.iter().any(|step| is_guarded(step, *key))).map_or(Ok(()), |key| {
        let detail =
            format!("Proxmox would refuse the change to {}. Set `protection = false` for this apply.", key.name());
        Err(Diagnostic::error(format!("{} is protected", goal.name(hardware)), detail).at("protection"))
    })
}
