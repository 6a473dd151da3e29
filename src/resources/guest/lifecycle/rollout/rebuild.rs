//! Putting new volumes in the place of a guest's old ones, and the old ones back.
//!
//! One write swaps them all, and the old ones stay as unused disks until the guest is ready. So at every moment the
//! guest has one whole system to boot.

use std::collections::BTreeMap;
use std::time::Duration;

use pve::guest::ConfigPatch;
use pve::{Slot, VolumeId};
use tfplug::{Diagnostic, Diagnostics};

use super::new_volumes;
use crate::report::{self, OrReport};
use crate::resources::guest::guards::volumes::{self, Question, Usage};
use crate::resources::guest::lifecycle::reattach::take_back_removals;
use crate::resources::guest::lifecycle::reconcile::Reconciler;
use crate::resources::guest::lifecycle::safeguards;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::intent::Intent;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::volume_in;
use crate::resources::guest::planning::review::safeguards::snapshots_in_the_way;
use crate::resources::guest::planning::rollout::rebuild::Rebuild;
use crate::resources::guest::planning::rollout::turn::{
    SNIPPETS, Swap, Turn, free_unused_numbers, unused_key, volume_of,
};
use crate::resources::guest::planning::safeguards::{refuse_skipped, skipped_by_backup};
use crate::resources::guest::planning::step::{Goal, Step};
use crate::table::{Edit, Keys};

/// A system that did not get ready may not obey a shutdown either. It still gets time to leave the other disks in order.
const PATIENCE_WITH_THE_NEW: Duration = Duration::from_secs(120);

fn swap_of(live: &Live) -> Option<Swap> {
    live.turn.as_ref()?.swap.clone()
}

/// Makes the update's edits, and leaves the guest on its new volumes.
pub async fn swap_in(
    reconciler: &mut Reconciler<'_>,
    intent: &Intent,
    rebuild: &Rebuild,
    should_run: bool,
) -> Result<(), Diagnostic> {
    let settings = reconciler.settings;
    // The old system must not boot with the new one's cloud-init files.
    let edits = intent.edits.iter().filter(|edit| edit.place.key != SNIPPETS).cloned();
    // An old volume cannot shrink again, and must be as it was if the guest goes back to it.
    let (growth, edits): (Vec<_>, Vec<_>) = edits.partition(|edit| {
        edit.place.sub_key == Some("size") && rebuild.keys().any(|key| key == Key::of(&edit.place.key))
    });
    take_back_removals(reconciler, &edits).await?;
    reconciler.check(&edits).await?;
    refuse_unless_free_to_go(reconciler, rebuild).await?;
    refuse_a_partial_backup(reconciler, rebuild)?;
    let wanted = Goal::new(None, &reconciler.live.view, &intent.edits, &settings.images).wanted;
    let scratch = new_volumes::make(reconciler, rebuild, &wanted).await?;
    if reconciler.live.is_running {
        reconciler.check_before_stopping(&edits).await?;
        reconciler.shut_down(settings.timeouts.restart).await?;
    }
    reconciler.live.reload(reconciler.hardware).await?;
    refuse_a_partial_backup(reconciler, rebuild)?;
    safeguards::back_up(&reconciler.live.guest, settings, "its rebuild", reconciler.diagnostics).await?;
    reconciler.live.reload(reconciler.hardware).await?;
    reconciler.reconcile(&edits).await?;
    refuse_unless_free_to_go(reconciler, rebuild).await?;
    let mut texts = receive(reconciler, scratch, rebuild).await?;
    let config = &reconciler.live.config;
    let old_and_new = |(key, text): (&String, &Option<String>)| {
        Some((key.clone(), (config.get(key)?.to_owned(), volume_of(text.as_ref()?).to_owned())))
    };
    let drives = texts.iter().filter_map(old_and_new).collect();
    let snippets = config.get(SNIPPETS).map(str::to_owned);
    if wanted.get(SNIPPETS) != snippets.as_deref() {
        texts.insert(SNIPPETS.to_owned(), wanted.get(SNIPPETS).map(str::to_owned));
    }
    let swap = Some(Swap { drives, snippets, ..swap_of(&reconciler.live).unwrap_or_default() });
    super::mark(reconciler, reconciler.live.turn.clone().map(|turn| Turn { swap, ..turn })).await?;
    exchange(reconciler, &texts).await?;
    let is_kept = |edit: &Edit| !texts.contains_key(&Key::of(&edit.place.key).name_in(&reconciler.live.view));
    reconciler.reconcile(&Vec::from_iter(growth.into_iter().filter(is_kept))).await?;
    if should_run { reconciler.start().await } else { Ok(()) }
}

fn refuse_a_partial_backup(
    Reconciler { live, settings, .. }: &Reconciler<'_>,
    rebuild: &Rebuild,
) -> Result<(), Diagnostic> {
    let mut skipped = skipped_by_backup(live.guest.vmid, &live.view);
    skipped.retain(|(name, _)| settings.backup_storage.is_some() && rebuild.keys().any(|key| key.name() == *name));
    refuse_skipped(&live.guest, &skipped)
}

/// The three guards, for the volumes that are to be freed.
async fn refuse_unless_free_to_go(reconciler: &mut Reconciler<'_>, rebuild: &Rebuild) -> Result<(), Diagnostic> {
    reconciler.refuse_a_stranger()?;
    let (guest, view) = (reconciler.live.guest.clone(), &reconciler.live.view);
    let contract = reconciler.guards.as_ref().map(|guards| &guards.contract);
    if let Some(change) = rebuild.keys().find_map(|key| contract?.other_volume(view, key)) {
        return Err(report::changed_since_the_plan(&guest, &change));
    }
    if view.is_on("protection") {
        return Err(report::changed_since_the_plan(&guest, "It is protected now."));
    }

    let old = volumes::owned_by(guest.vmid, rebuild.keys().filter_map(|key| volume_in(view, key)));
    if old.len() < rebuild.keys().count() {
        let detail = "One of the volumes that it would replace is not the guest's own, and is never deleted with it.";
        return Err(Diagnostic::error(format!("{guest} cannot be rebuilt"), detail));
    }
    if !guest.snapshots().await.or_report(format!("Could not read {guest}"))?.is_empty() {
        return Err(snapshots_in_the_way(&guest));
    }
    usage(reconciler, &old).await?.refuse_for(&guest, "delete")
}

async fn usage(reconciler: &mut Reconciler<'_>, volumes: &[VolumeId]) -> Result<Usage, Diagnostic> {
    let guest = &reconciler.live.guest;
    let question = Question { node: &guest.node, volumes, asker: Some(guest.vmid), is_about_all: false };
    match reconciler.guards.as_mut().filter(|_| !volumes.is_empty()) {
        Some(guards) => guards.work.settled_usage(reconciler.context, guest, &question).await,
        None => Ok(Usage::default()),
    }
}

/// Takes the new volumes from the guest that holds them, and destroys that. Returns the text for each config key.
async fn receive(
    reconciler: &mut Reconciler<'_>,
    scratch: Live,
    rebuild: &Rebuild,
) -> Result<BTreeMap<String, Option<String>>, Diagnostic> {
    let Reconciler { model, hardware, context, config, settings, .. } = *reconciler;
    let (made, own, mut warnings) = (scratch.view.clone(), reconciler.live.view.clone(), Diagnostics::new());
    // UEFI's and the TPM's volumes have their kind in their data, so one of another kind cannot stand in.
    let fits = |key: &Key<'_>| {
        made.get(*key).is_some()
            && ["efitype", "version"].iter().all(|field| made.sub(*key, field) == own.sub(*key, field))
    };
    let arrivals = swap_of(&reconciler.live).unwrap_or_default().arrivals.into_iter().map(Slot::Unused);
    let moves = Vec::from_iter(rebuild.keys().filter(fits).zip(arrivals));
    let mut scratch = Reconciler::new(model, context, config, settings, scratch, &mut warnings);
    for (key, arrival) in &moves {
        new_volumes::hand_over(&mut scratch, *key, (reconciler.live.guest.vmid, *arrival)).await?;
    }
    new_volumes::discard_scratch(context, &reconciler.live, hardware, settings).await?;
    reconciler.live.reload(hardware).await?;
    let Live { guest, config, .. } = &reconciler.live;
    let text = |(key, arrival): (Key<'_>, Slot)| {
        let name = key.name_in(&own);
        let (volume, old) = config.get(arrival.to_string()).zip(config.get(&name)).ok_or_else(|| {
            report::changed_since_the_plan(guest, &format!("Someone has removed {name} or its new volume."))
        })?;
        let options = old.split(',').skip(1).filter(|part| !part.starts_with("size=") && !part.starts_with("format="));
        let size = made.sub(key, "size").map(|size| format!("size={size}"));
        Ok((name, Some(Vec::from_iter([volume].into_iter().chain(options).chain(size.as_deref())).join(","))))
    };
    moves.into_iter().map(text).collect()
}

/// Writes the keys of a guest that is off. Proxmox lists the volumes that they held as unused, all but a root.
async fn exchange(reconciler: &mut Reconciler<'_>, texts: &BTreeMap<String, Option<String>>) -> Result<(), Diagnostic> {
    let due = |live: &Live| {
        let mut patch = ConfigPatch::default();
        for (key, text) in texts {
            match (live.config.get(key), text) {
                (Some(_), None) => patch.delete.push(key.clone()),
                (Some(held), Some(text)) if held == text || (key != SNIPPETS && volume_of(held) == volume_of(text)) => {
                }
                (_, Some(text)) => drop(patch.set.insert(key.clone(), text.clone())),
                (None, None) => {}
            }
        }
        if let Some(root) = live.config.get("rootfs").filter(|_| patch.set.contains_key("rootfs")) {
            patch.set.insert(
                Slot::Unused(free_unused_numbers(&live.config).next()?).to_string(),
                volume_of(root).to_owned(),
            );
        }
        Step::configuring(patch)
    };
    let before = reconciler.live.config.clone();
    reconciler.amend(due).await?;
    let Live { guest, config, .. } = &reconciler.live;
    let is_set_aside = |key: &String| before.get(key).is_none_or(|old| unused_key(config, volume_of(old)).is_some());
    if let Some(key) = texts.keys().find(|key| *key != SNIPPETS && !is_set_aside(key)) {
        return Err(Diagnostic::error(
            format!("Proxmox has not exchanged {key} of {guest}"),
            "Someone may have started the guest.",
        ));
    }

    Ok(())
}

/// Undoes what there is of an unfinished rebuild. Tells whether the guest had been on its new volumes.
pub async fn take_back(reconciler: &mut Reconciler<'_>) -> Result<bool, Diagnostic> {
    let Some(swap) = swap_of(&reconciler.live) else { return Ok(false) };
    new_volumes::discard_scratch(reconciler.context, &reconciler.live, reconciler.hardware, reconciler.settings)
        .await?;
    reconciler.live.reload(reconciler.hardware).await?;
    let way_back = swap.way_back(&reconciler.live.config);
    if !way_back.is_empty() {
        tracing::debug!("step: put the old volumes of {} back", reconciler.live.guest);
        if reconciler.live.is_running {
            reconciler.shut_down(reconciler.settings.timeouts.restart.min(PATIENCE_WITH_THE_NEW)).await?;
            reconciler.live.reload(reconciler.hardware).await?;
        }
        exchange(reconciler, &way_back).await?;
    }
    let turn = reconciler.live.turn.clone().map(|turn| Turn { swap: None, ..turn });
    free_leftovers(reconciler, turn).await.map(|()| !way_back.is_empty())
}

/// Frees the volumes of the system that is not in place, in the same write that leaves `turn` in the notes.
pub async fn free_leftovers(reconciler: &mut Reconciler<'_>, turn: Option<Turn>) -> Result<(), Diagnostic> {
    let (guest, config) = (reconciler.live.guest.clone(), &reconciler.live.config);
    let slots = swap_of(&reconciler.live).map(|swap| swap.leftovers(config)).unwrap_or_default();
    let mut going =
        volumes::owned_by(guest.vmid, slots.iter().filter_map(|slot| Some(config.get(slot.to_string())?.to_owned())));
    for user in usage(reconciler, &going).await?.users {
        going.retain(|volume| *volume != user.volume);
        let detail = format!("{} It stays as an unused disk.", user.explain(&"it"));
        reconciler.diagnostics.push(Diagnostic::warning(format!("{} of {guest} was not deleted", user.volume), detail));
    }
    let keys_of = |config: &Keys| {
        going.iter().filter_map(|volume| Some(unused_key(config, &volume.to_string())?.to_string())).collect()
    };
    let due = |live: &Live| {
        let patch = ConfigPatch { delete: keys_of(&live.config), is_slow: !going.is_empty(), ..ConfigPatch::default() };
        (live.turn != turn || !patch.is_empty()).then(|| Step::Mark { turn: turn.clone(), patch })
    };
    reconciler.amend(due).await
}
