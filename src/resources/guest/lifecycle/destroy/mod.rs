//! Deleting a guest, and nothing else.

mod disks;
mod leftovers;

use std::fmt::Display;
use std::time::Duration;

use pve::guest::{DestroyOptions, GuestKind};
use pve::{Deadline, Finished, Guest, Outcome, Refusal, Subject};
use tfplug::{Diagnostic, Diagnostics, Instance, Value};

use super::marker::UNCONFIRMED_NOTE;
use super::reconcile::{ATTEMPTS, report_task};
use super::replacement::Predecessor;
use super::{marker, power, rollout, safeguards};
use crate::context::Context;
use crate::report;
use crate::resources::guest::guards::identity;
use crate::resources::guest::guards::release::{self, Detachment, PlannedDetachments};
use crate::resources::guest::guards::volumes::Work;
use crate::resources::guest::lookup::census::Census;
use crate::resources::guest::lookup::live::{Live, address_of};
use crate::resources::guest::lookup::source::Originals;
use crate::resources::guest::planning::contract::facts::Facts;
use crate::resources::guest::planning::identity::{History, stranger};
use crate::resources::guest::planning::model::{Hardware, Model};
use crate::resources::guest::planning::rollout::not_rolled;
use crate::resources::guest::planning::safeguards::{refuse_skipped, skipped_by_backup};
use crate::resources::guest::planning::settings::Settings;
use crate::resources::guest::planning::state::{view_of, vmid_of};
use crate::table::{Origin, Record};

pub fn protected(guest: impl Display) -> Diagnostic {
    let cure = "It was left as it is. Apply `protection = false` first, after `untaint` if the resource is tainted.";
    Diagnostic::error(format!("{guest} is protected from being destroyed"), cure)
}

pub fn cure_for_a_stranger(Guest { kind, node, vmid, .. }: &Guest) -> String {
    format!("Then import \"{node}/{vmid}\" to manage that {kind}, or apply to create yours again under another vmid.")
}

/// Refuses at plan what is certain to be refused, before the CLI deletes all that depends on the guest.
pub fn plan(
    model: &dyn Model,
    context: &Context,
    state: &Value,
    record: &Record,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let Some(vmid) = vmid_of(model.spec().attrs, state) else { return Ok(()) };
    context.shared::<PlannedDetachments>().note(vmid, Detachment::All);
    let (facts, name) = (Facts::of(record), format!("{} {vmid}", model.hardware().kind()));
    if state.get("protection").is_true() || facts.is_protected {
        return Err(protected(name));
    }
    if state.get("backup_on_destroy").as_text().is_some() {
        refuse_skipped(&name, &facts.skipped_by_backup)?;
    }
    let advice = "The CLI alone orders destroys and replacements. With `rebuild = true`, a new source rebuilds each guest in its turn.";
    diagnostics.extend(not_rolled(state, "A destroy or a replacement", advice));
    if !facts.unused.is_empty() {
        let detail = format!(
            "Proxmox deletes {} with it. To keep one, move it to another guest first.",
            facts.unused.join(", ")
        );
        diagnostics.push(Diagnostic::warning(format!("{name} has unused disks"), detail));
    }
    Ok(())
}

/// `successor` is the record that was planned for its replacement.
pub async fn destroy(
    model: &dyn Model,
    context: &Context,
    state: Instance,
    successor: Option<&Record>,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let (attrs, hardware) = (model.spec().attrs, model.hardware());
    let mut record = Record::open(&state.private, attrs, &state.value)?;
    let mut planned = view_of(attrs, &state.value);
    Facts::of(&record).complete(&mut planned);
    if state.private.is_empty() {
        // The CLI withholds the private data of a tainted guest, but its refreshed state has the uuid and the MACs.
        hardware.identity(&planned).marks().note_in(&mut record);
    }
    let mut settings = model.settings(&state.value, &record);
    if record.origin == Origin::Imported && !record.is_applied {
        // The configuration has never been seen, so take the course that loses least.
        settings.deletes_unreferenced_disks = false;
        settings.timeouts.shutdown = Duration::from_secs(60);
    }
    let guest = address_of(context.client()?, model, &state.value, &record)?;
    context.shared::<Originals>().forget(guest.vmid);
    let mut work = Work::begin(context, guest.vmid).await;

    let (mut attempts, mut unconfirmed, mut bequest) = (1, None, None);
    let mut is_taken_for_off = successor.is_none() && may_be_taken_for_off(context, &guest, &record, &settings).await;
    loop {
        let found = match is_taken_for_off {
            true => Live::find(&guest, hardware).await?,
            false => Live::find_with_power(&guest, hardware).await?,
        };
        let Some(mut live) = found else {
            if let Some(deleted) = unconfirmed.filter(|guest: &Guest| guest.kind == GuestKind::Vm) {
                leftovers::report_latest(&deleted, diagnostics).await;
            }
            break;
        };
        let is_ours = record.notes.get(UNCONFIRMED_NOTE).is_none_or(|marker| marker::carries(&live, marker));
        match identity::is_recorded(context, &live, hardware, &mut record).await {
            true if is_ours => {}
            false if attempts == 1 => return Err(stranger(&live.guest, &cure_for_a_stranger(&live.guest))),
            // Ours never came to be, or the attempt before this one deleted it and the vmid was taken again.
            _ => return Ok(()),
        }
        if attempts == 1 {
            refuse_if_certain_to_fail(&live, &settings).await?;
            disks::refuse_unplanned(&live, model, &planned, &record)?;
            if let Some(successor) = successor {
                let predecessor =
                    Predecessor { guest: &live.guest, record: &record, purges: settings.purges_on_destroy };
                bequest = predecessor.gather(successor, diagnostics).await?;
            }
            if live.is_running {
                disks::clear(context, &mut work, &live, hardware, false, &mut Diagnostics::new()).await?;
            }
        }
        let was_running = live.is_running;
        power_off(&mut live, hardware, &settings, diagnostics).await?;
        if attempts == 1 {
            back_up(&mut live, was_running, hardware, &settings, diagnostics).await?;
            rollout::discard_scratch(context, &live, hardware, &settings).await?;
        }
        tracing::debug!("step: destroy {guest}");
        let deadline = Deadline::after(settings.timeouts.configure);
        let warnings_before = diagnostics.len();
        let mut sweeps =
            disks::clear(context, &mut work, &live, hardware, settings.deletes_unreferenced_disks, diagnostics).await?;
        if sweeps && settings.backup_storage.is_some() {
            sweeps = false;
            let detail =
                format!("Its backup does not hold them. `pvesm list STORAGE --vmid {}` shows them.", guest.vmid);
            diagnostics.push(Diagnostic::warning(format!("The unreferenced disks of {guest} were kept"), detail));
        }
        let options = DestroyOptions { purge: settings.purges_on_destroy, unreferenced_disks: sweeps };
        let error = match live.guest.destroy(options, deadline).await {
            Ok(finished) => {
                report_end(context, &live, hardware, finished, sweeps, diagnostics).await;
                break;
            }
            Err(error) => error,
        };
        if std::mem::take(&mut is_taken_for_off) && error.is(Refusal::AlreadyRunning) {
            diagnostics.truncate(warnings_before);
            continue;
        }
        let may_pass =
            error.outcome() == Outcome::MayHaveHappened || error.is_locked() || error.is_not_found(Subject::Guest);
        if !may_pass || attempts == ATTEMPTS || live.guest.await_tasks(deadline).await.is_err() {
            let is_unclear = error.outcome() == Outcome::MayHaveHappened;
            diagnostics.extend(bequest.filter(|_| is_unclear).and_then(|bequest| bequest.lost(guest.vmid)));
            return Err(report::failure(format!("Could not destroy {guest}"), &error));
        }
        attempts += 1;
        unconfirmed = (error.outcome() == Outcome::MayHaveHappened).then_some(live.guest);
    }
    context.shared::<Census>().note_destroyed(guest.vmid);
    release::finish_deletes(context, &guest.client, guest.vmid, diagnostics).await;
    if let Some(bequest) = bequest {
        bequest.leave(context, guest.vmid);
    }
    Ok(())
}

/// Whether the power state need not be read first. Proxmox refuses to destroy a guest that has been started since the plan.
async fn may_be_taken_for_off(context: &Context, guest: &Guest, record: &Record, settings: &Settings) -> bool {
    let facts = Facts::of(record);
    facts.vmid.is_some()
        && !facts.is_running
        && facts.unfinished_turn.is_none()
        && settings.backup_storage.is_none()
        && context.shared::<Census>().list(&guest.client).await.is_ok_and(|list| list.is_outside_ha(guest.vmid))
}

/// The guest is off by now, so that the backup has all that it wrote. It is started again if that fails.
async fn back_up(
    live: &mut Live,
    was_running: bool,
    hardware: &dyn Hardware,
    settings: &Settings,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    if settings.backup_storage.is_none() {
        return Ok(());
    }
    let made = async {
        safeguards::back_up(&live.guest, settings, "its destroy", diagnostics).await?;
        // A backup can take hours, in which anything may have happened.
        let before = live.view.clone();
        live.reload(hardware).await?;
        let is_the_same = hardware.volumes(&live.view) == hardware.volumes(&before)
            && !hardware.identity(&live.view).is_stranger(&hardware.identity(&before), History::Unknown);
        is_the_same
            .then_some(())
            .ok_or_else(|| report::changed_since_the_plan(&live.guest, "Its volumes are not those of the backup."))
    };
    let made = made.await;
    if made.is_err() && was_running {
        live.guest = live.guest.uncancellable();
        drop(power::start(live, &settings.timeouts, diagnostics).await);
    }
    made
}

async fn report_end(
    context: &Context,
    live: &Live,
    hardware: &dyn Hardware,
    Finished { mut end, task, log, .. }: Finished,
    has_swept: bool,
    diagnostics: &mut Diagnostics,
) {
    if let Some(task) = task.filter(|_| live.guest.kind == GuestKind::Vm) {
        leftovers::report_logged(&live.guest, &task, log, &mut end, diagnostics).await;
    }
    report_task(&live.guest, end, diagnostics);
    if has_swept {
        // The log does not name the volumes that a sweep has missed.
        // Proxmox lists the disks of a vmid without a guest as a VM's.
        let missed = disks::strays(context, live, hardware, GuestKind::Vm).await.unwrap_or_default();
        leftovers::report(&live.guest, missed.iter().map(|id| (id.as_str(), "unreferenced")), diagnostics);
    }
}

/// Proxmox would refuse only after the guest had been taken down.
async fn refuse_if_certain_to_fail(live: &Live, settings: &Settings) -> Result<(), Diagnostic> {
    let guest = &live.guest;
    if live.view.is_on("protection") {
        return Err(protected(guest));
    }
    if settings.backup_storage.is_some() {
        refuse_skipped(guest, &skipped_by_backup(guest.vmid, &live.view))?;
    }
    let (tie, cure) = match settings.purges_on_destroy {
        false if live.is_ha_managed() => ("is an HA resource", "Take it out of HA"),
        false if guest.replication_jobs().await.is_ok_and(|jobs| !jobs.is_empty()) => {
            ("has a replication job", "Remove the job")
        }
        _ => return Ok(()),
    };
    let cure = format!("It was left as it is. {cure}, or apply `purge_on_destroy = true` first.");
    Err(Diagnostic::error(format!("{guest} cannot be destroyed while it {tie}"), cure))
}

async fn power_off(
    live: &mut Live,
    hardware: &dyn Hardware,
    settings: &Settings,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let timeouts = &settings.timeouts;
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
