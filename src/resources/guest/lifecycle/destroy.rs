//! Deleting a guest, and nothing else.

use std::time::Duration;

use pve::guest::{DestroyOptions, GuestKind};
use pve::storage::StorageStatus;
use pve::{Deadline, Finished, Guest, Outcome, Subject, VolumeId};
use tfplug::{Diagnostic, Diagnostics, Instance};

use super::marker::UNCONFIRMED_NOTE;
use super::reconcile::{ATTEMPTS, report_task};
use super::{leftovers, marker, power};
use crate::context::Context;
use crate::report;
use crate::resources::guest::lookup::attachments::find_user;
use crate::resources::guest::lookup::live::{Live, address_of};
use crate::resources::guest::lookup::source::Originals;
use crate::resources::guest::planning::model::{Hardware, Model};
use crate::resources::guest::planning::settings::Settings;
use crate::table::{Origin, Record};

pub async fn destroy(
    model: &dyn Model,
    context: &Context,
    state: Instance,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let hardware = model.hardware();
    let record = Record::open(&state.private, model.spec().attrs, &state.value)?;
    let mut settings = model.settings(&state.value, &record);
    if record.origin == Origin::Imported && !record.is_applied {
        // The configuration has never been seen, so take the course that loses least.
        settings.deletes_unreferenced_disks = false;
        settings.timeouts.shutdown = Duration::from_secs(60);
    }
    let guest = address_of(context.client()?, model, &state.value, &record)?;
    context.shared::<Originals>().forget(guest.vmid);
    let (mut attempts, mut unconfirmed) = (1, None);
    loop {
        let Some(mut live) = Live::find_with_power(&guest, hardware).await? else {
            if let Some(deleted) = unconfirmed.filter(|guest: &Guest| guest.kind == GuestKind::Vm) {
                leftovers::report_latest(&deleted, diagnostics).await;
            }
            return Ok(());
        };
        let is_ours = record.notes.get(UNCONFIRMED_NOTE).is_none_or(|marker| marker::carries(&live, marker));
        match hardware.identity(&live.view).confirm(&live.guest, &record) {
            Ok(()) if is_ours => {}
            Err(stranger) if attempts == 1 => return Err(stranger),
            // Ours never came to be, or the attempt before this one deleted it and the vmid was taken again.
            _ => return Ok(()),
        }
        power_off(&mut live, hardware, &settings, diagnostics).await?;
        let deadline = Deadline::after(settings.timeouts.configure);
        let sweeps = settings.deletes_unreferenced_disks && has_disks_to_sweep(&live, hardware, diagnostics).await;
        let options = DestroyOptions { purge: settings.purges_on_destroy, unreferenced_disks: sweeps };
        let error = match live.guest.destroy(options, deadline).await {
            Ok(Finished { mut end, task, .. }) => {
                if let Some(task) = task.filter(|_| guest.kind == GuestKind::Vm) {
                    leftovers::report_logged(&live.guest, &task, &mut end, diagnostics).await;
                }
                report_task(&live.guest, end, diagnostics);
                if sweeps {
                    // The log does not name the volumes that a sweep has missed.
                    let missed = strays(&live, hardware).await.unwrap_or_default();
                    leftovers::report(&live.guest, missed.iter().map(|id| (id.as_str(), "unreferenced")), diagnostics);
                }
                return Ok(());
            }
            Err(error) => error,
        };
        let may_pass =
            error.outcome() == Outcome::MayHaveHappened || error.is_locked() || error.is_not_found(Subject::Guest);
        if !may_pass || attempts == ATTEMPTS || live.guest.await_tasks(deadline).await.is_err() {
            return Err(report::failure(format!("Could not destroy {guest}"), &error));
        }
        attempts += 1;
        unconfirmed = (error.outcome() == Outcome::MayHaveHappened).then_some(live.guest);
    }
}

async fn power_off(
    live: &mut Live,
    hardware: &dyn Hardware,
    settings: &Settings,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let (guest, timeouts) = (&live.guest, &settings.timeouts);
    // Proxmox would refuse only after the guest had been taken down.
    if live.view.is_on("protection") {
        let cure = "It was left as it is. Apply `protection = false` first.";
        return Err(Diagnostic::error(format!("{guest} is protected from being destroyed"), cure));
    }
    if live.is_ha_managed() && !settings.purges_on_destroy {
        let cure = "It was left as it is. Take it out of HA, or apply `purge_on_destroy = true` first.";
        return Err(Diagnostic::error(format!("{guest} cannot be destroyed while it is an HA resource"), cure));
    }
    live.await_ha(hardware, timeouts.migrate).await?;
    let node = live.guest.node.clone();
    match (live.is_running, settings.stops_on_destroy) {
        (false, _) => {}
        (true, true) => power::stop(live, timeouts, diagnostics).await?,
        (true, false) => power::shut_down(live, timeouts.shutdown, timeouts, diagnostics).await?,
    }
    // A move renames the volumes.
    if live.guest.node == node { Ok(()) } else { live.reload(hardware).await }
}

/// Proxmox's sweep frees every volume that bears the vmid, even one that another guest has attached.
async fn has_disks_to_sweep(live: &Live, hardware: &dyn Hardware, diagnostics: &mut Diagnostics) -> bool {
    let guest = &live.guest;
    let reason = match strays(live, hardware).await {
        Ok(strays) if strays.is_empty() => return false,
        Ok(strays) => match find_user(&guest.client, guest.vmid, &strays).await {
            Ok(None) => return true,
            Ok(Some((volume, vmid))) => format!("Guest {vmid} has {volume} attached."),
            Err(error) => format!("Another guest may use them, and that could not be checked: {error}"),
        },
        Err(error) => format!("They could not be listed: {error}"),
    };
    diagnostics.push(Diagnostic::warning(format!("Any unreferenced disks of {guest} were kept"), reason));
    false
}

/// The volumes that bear the guest's vmid and are not in its config.
async fn strays(live: &Live, hardware: &dyn Hardware) -> pve::Result<Vec<String>> {
    let guest = &live.guest;
    let known = hardware.volumes(&live.view);
    let holds_disks =
        |storage: &&StorageStatus| storage.active && (storage.allows("images") || storage.allows("rootdir"));
    let mut strays = Vec::new();
    for storage in guest.client.storages_on(&guest.node).await?.iter().filter(holds_disks) {
        let volumes = guest.client.storage(&guest.node, &storage.name).volumes_of(guest.vmid).await?;
        let ids = volumes.iter().map(|volume| volume.volid.as_str());
        let owned = ids.filter(|id| VolumeId::parse(id).is_ok_and(|id| id.owner_vmid() == Some(guest.vmid)));
        strays.extend(owned.filter(|id| !known.iter().any(|known| known == id)).map(str::to_owned));
    }
    Ok(strays)
}
