//! The volumes that go with a guest: whether the plan showed them, and whether anyone else needs them.

use pve::VolumeId;
use pve::guest::GuestKind;
use tfplug::{Diagnostic, Diagnostics};

use crate::context::Context;
use crate::report::{self, OrReport};
use crate::resources::guest::guards::volumes::{self, Question, Usage, Work};
use crate::resources::guest::lookup::holdings::Holdings;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::contract::facts::Facts;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::volume_in;
use crate::resources::guest::planning::model::{Hardware, Model};
use crate::resources::guest::planning::state::NODE_NOTE;
use crate::table::{self, Keys, Record};

/// Refuses a guest that has got a disk of its own since the plan. `planned` is the view that the plan had.
pub fn refuse_unplanned(live: &Live, model: &dyn Model, planned: &Keys, record: &Record) -> Result<(), Diagnostic> {
    let (guest, hardware, view) = (&live.guest, model.hardware(), &live.settled_view());
    if Facts::of(record).vmid.is_none() && table::find(model.spec().attrs, "disk.path_in_datastore").is_none() {
        return Ok(());
    }
    let (known, has_migrated) =
        (hardware.volumes(planned), record.notes.get(NODE_NOTE).is_some_and(|node| *node != guest.node));
    for key in Key::all_in(view).filter(|key| key.holds_data()) {
        let Some(volume) = volumes::owned_by(guest.vmid, volume_in(view, key)).pop() else { continue };
        let is_in_its_slot = planned.get(key).is_some() && (has_migrated || volume_in(planned, key).is_none());
        if !is_in_its_slot && !known.contains(&volume.to_string()) {
            let change =
                format!("{} holds {volume}, which the plan did not show, and which would be deleted.", key.name());
            return Err(report::changed_since_the_plan(guest, &change));
        }
    }
    let facts = Facts::of(record);
    let is_new = |volume: &&str| !known.iter().chain(&facts.unused).any(|known| known == volume);
    let mut unused = view.iter().filter(|(key, _)| matches!(Key::of(key), Key::Unused(_))).map(|(_, volume)| volume);
    match unused.find(is_new).filter(|_| facts.vmid.is_some() && !has_migrated) {
        Some(volume) => {
            let change =
                format!("It has the unused disk {volume}, which the plan did not show, and which would be deleted.");
            Err(report::changed_since_the_plan(guest, &change))
        }
        None => Ok(()),
    }
}

/// Refuses a destroy that would free a volume under another guest. Tells whether there are unreferenced disks that
/// Proxmox may sweep. It would free every volume that bears the vmid.
pub async fn clear(
    context: &Context,
    work: &mut Work,
    live: &Live,
    hardware: &dyn Hardware,
    wants_sweep: bool,
    diagnostics: &mut Diagnostics,
) -> Result<bool, Diagnostic> {
    let guest = &live.guest;
    let kept = |reason: String| Diagnostic::warning(format!("Any unreferenced disks of {guest} were kept"), reason);
    let own = volumes::owned_by(guest.vmid, hardware.volumes(&live.view));
    // The view lacks the volumes of snapshots.
    let has_snapshots = live.view.get("parent").is_some();
    let question = Question { node: &guest.node, volumes: &own, asker: Some(guest.vmid), is_about_all: has_snapshots };
    let mut usage = Usage::default();
    if !own.is_empty() || has_snapshots {
        usage = work.settled_usage(context, guest, &question).await?;
    }
    let strays = match wants_sweep {
        true => strays(context, live, hardware, guest.kind)
            .await
            .map_err(|error| diagnostics.push(kept(format!("They could not be listed: {error}"))))
            .unwrap_or_default(),
        false => Vec::new(),
    };
    if !strays.is_empty() && !has_snapshots && usage.users.is_empty() {
        usage = work.settled_usage(context, guest, &Question { is_about_all: true, ..question }).await?;
    }
    if let Some(first) = usage.users.first() {
        let references = guest.references().await.or_report(format!("Could not read {guest}"))?;
        if let Some(user) =
            usage.users.iter().find(|user| references.iter().any(|reference| reference.volume == user.volume))
        {
            return Err(volumes::refusal(
                format!("{guest} cannot be destroyed while another guest uses its disk"),
                "delete",
                user,
            ));
        }
        let reason = format!(
            "Guest {} has {} attached, and Proxmox frees all or none of {}.",
            first.vmid,
            first.volume,
            strays.join(", ")
        );
        diagnostics.extend((!strays.is_empty()).then(|| kept(reason)));
        return Ok(false);
    }
    let Some(blind_spot) = usage.blind_spot else { return Ok(!strays.is_empty()) };
    if !strays.is_empty() {
        diagnostics.push(kept(format!("{blind_spot} So it is not known who uses {}.", strays.join(", "))));
    }
    let unused = live.view.iter().filter(|(key, _)| matches!(Key::of(key), Key::Unused(_)));
    let unused = Vec::from_iter(unused.map(|(key, volume)| format!("{key} ({volume})")));
    if !unused.is_empty() {
        let detail = format!(
            "{blind_spot} So nobody has checked whether another guest uses {}, which Proxmox deletes with it.",
            unused.join(", ")
        );
        diagnostics.push(Diagnostic::warning(format!("The unused disks of {guest} go with it"), detail));
    }
    Ok(false)
}

/// The volumes that bear the guest's vmid and are not in its config. Proxmox lists them as those of a `listed_as`.
pub async fn strays(
    context: &Context,
    live: &Live,
    hardware: &dyn Hardware,
    listed_as: GuestKind,
) -> pve::Result<Vec<String>> {
    let guest = &live.guest;
    let known = hardware.volumes(&live.view);
    let mut strays = Vec::new();
    for storage in &context.shared::<Holdings>().suspects(&context.shared(), guest, &known).await? {
        let volumes = guest.client.storage(&guest.node, storage).disks_of(guest.vmid, listed_as).await?;
        let ids = volumes.iter().map(|volume| volume.volid.as_str());
        let owned = ids.filter(|id| VolumeId::parse(id).is_ok_and(|id| id.owner_vmid() == Some(guest.vmid)));
        strays.extend(owned.filter(|id| !known.iter().any(|known| known == id)).map(str::to_owned));
    }
    Ok(strays)
}
