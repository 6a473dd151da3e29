//! Changing a guest in place.

use pve::Deadline;
use pve::guest::GuestKind;
use tfplug::{Change, Diagnostic, Diagnostics, Failure, Instance, Value};

use super::guest_type::{AddressQuery, GuestType};
use super::reconcile::Reconciler;
use crate::context::Context;
use crate::report::OrReport;
use crate::resources::guest::lookup::live::{Live, address_of};
use crate::resources::guest::lookup::placement;
use crate::resources::guest::lookup::source::Originals;
use crate::resources::guest::planning::identity::Identity;
use crate::resources::guest::planning::intent::Intent;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::restart;
use crate::resources::guest::planning::state::RESTART_OWED_NOTE;
use crate::table::{self, Pve, Record, Transition};

pub async fn update(
    model: &dyn GuestType,
    context: &Context,
    mut change: Change,
    diagnostics: &mut Diagnostics,
) -> Result<Instance, Failure> {
    let (attrs, hardware) = (model.spec().attrs, model.hardware());
    let (prior, planned) = (&change.prior, &mut change.planned.value);
    let old = Record::open(&change.planned.private, attrs, prior)?;
    let mut record = old.after_apply(attrs, Transition { prior, planned, config: &change.config });
    let settings = model.settings(planned, &record);
    if planned.get("node_name").is_unknown() {
        placement::place(model, context, &settings, planned).await?;
    }
    let planned = &*planned;
    let transition = Transition { prior, planned, config: &change.config };
    let intent = Intent::new(model, &old, &settings, transition);
    if intent.edits.is_empty() && !planned.has_unknown() {
        return Ok(Instance { value: planned.clone(), private: record.to_bytes() });
    }

    let mut live = Live::load(&address_of(context.client()?, model, prior, &old)?, hardware).await?;
    live.await_ha(hardware, settings.timeouts.migrate).await?;
    hardware.identity(&live.view).confirm(&live.guest, &old)?;
    live.view.put(Key::Pool, intent.before.get(Key::Pool));
    refuse_if_overtaken(&live, &intent)?;
    let was_running = live.is_running;
    let mut reconciler = Reconciler::new(model, &change.config, &settings, live, diagnostics);
    reconciler
        .sent_keys
        .extend(record.notes.remove(RESTART_OWED_NOTE).iter().flat_map(|keys| keys.split(',').map(str::to_owned)));

    let result = carry_out(&mut reconciler, &intent).await;
    context.shared::<Originals>().forget(reconciler.live.guest.vmid);
    let mut addresses = prior.clone();
    if let Ok(has_booted) = result {
        let should_wait = has_booted || intent.changes_networking;
        if planned.has_unknown() {
            addresses = planned.clone();
            let query = AddressQuery { live: &reconciler.live, record: &record, prior, should_wait, has_booted };
            model.observe(context, query, &mut addresses, reconciler.diagnostics).await;
        }
    } else {
        record = record.still_owning(&old);
        reconciler.live.guest = reconciler.live.guest.uncancellable();
        if was_running && !reconciler.live.is_running && intent.ends_running != Some(false) {
            // Better running as it was than left off. If that fails too, the state says so.
            drop(reconciler.start().await);
        } else if was_running && intent.may_restart() && !reconciler.sent_keys.is_empty() {
            record.notes.insert(RESTART_OWED_NOTE.to_owned(), Vec::from_iter(reconciler.sent_keys.clone()).join(","));
        }
    }
    finish(model, reconciler.live, record, transition, &addresses, result.map(drop)).await
}

/// A device that came or went since the plan would turn its edits into something that the plan did not show.
fn refuse_if_overtaken(live: &Live, intent: &Intent) -> Result<(), Diagnostic> {
    let is_device = |key: &Key<'_>| {
        matches!(
            key,
            Key::Disk(_)
                | Key::Cdrom(_)
                | Key::Efi
                | Key::Tpm
                | Key::Mount(_)
                | Key::Card(_)
                | Key::HostPci(_)
                | Key::Numa(_)
        )
    };
    let settings = intent.edits.iter().filter(|edit| edit.place.sub_key.is_some());
    for key in settings.map(|edit| Key::of(&edit.place.key)).filter(is_device) {
        let has_appeared = live.view.get(key).is_some();
        if has_appeared != intent.before.get(key).is_some() {
            let (name, event) = (key.name(), if has_appeared { "added" } else { "removed" });
            let detail = format!("Someone {event} {name} after the plan was made. Nothing was changed. Plan again.");
            return Err(Diagnostic::error(format!("{} has changed since the plan", live.guest), detail));
        }
    }
    Ok(())
}

/// Tells whether the guest was booted.
async fn carry_out(reconciler: &mut Reconciler<'_>, intent: &Intent) -> Result<bool, Diagnostic> {
    let should_run = intent.ends_running.unwrap_or(reconciler.live.is_running);
    if reconciler.live.is_running && !should_run {
        reconciler.shut_down(reconciler.settings.timeouts.shutdown).await?;
        reconciler.live.reload(reconciler.hardware).await?;
    }
    reconciler.reconcile(&intent.edits).await?;
    reconciler.follow_ha().await?;
    if !reconciler.live.is_running {
        if should_run {
            reconciler.start().await?;
        }
        return Ok(should_run);
    }
    if intent.restart_causes.is_empty() && !reconciler.has_kept_a_device {
        return Ok(false);
    }
    let waiting = match waiting_keys(reconciler).await {
        // The HA manager may have begun to move the guest.
        Err(_) if reconciler.live.is_ha_managed() => {
            reconciler.follow_ha().await?;
            waiting_keys(reconciler).await?
        }
        waiting => waiting?,
    };
    if waiting.is_empty() {
        return Ok(false);
    }
    if intent.may_restart() {
        reconciler.restart().await?;
    } else {
        let detail = format!("Proxmox holds the change to {} until the guest is next started.", waiting.join(", "));
        reconciler.diagnostics.push(Diagnostic::warning(format!("{} needs a restart", reconciler.live.guest), detail));
    }
    Ok(intent.may_restart())
}

/// The keys that this apply sent and that the running guest has not taken.
async fn waiting_keys(reconciler: &Reconciler<'_>) -> Result<Vec<String>, Diagnostic> {
    let guest = &reconciler.live.guest;
    let (mut waiting, others): (Vec<_>, Vec<_>) = reconciler
        .sent_keys
        .iter()
        .cloned()
        .partition(|key| restart::is_read_at_boot(reconciler.model, &reconciler.live.view, key));
    if !waiting.is_empty() && guest.kind == GuestKind::Vm {
        // Without this, a reboot from inside the guest would find the old data.
        let rebuilt = guest.rebuild_cloud_init(Deadline::after(reconciler.settings.timeouts.configure));
        rebuilt.await.or_report(format!("Could not rebuild the cloud-init drive of {guest}"))?;
    }
    if !others.is_empty() {
        let pending = guest.pending_keys().await.or_report(format!("Could not read the pending changes of {guest}"))?;
        waiting.extend(others.into_iter().filter(|key| pending.contains(key)));
    }
    Ok(waiting)
}

/// The state that an apply leaves: its plan if it went well, else whatever exists.
pub async fn finish(
    model: &dyn GuestType,
    mut live: Live,
    mut record: Record,
    Transition { prior, planned, .. }: Transition<'_>,
    addresses: &Value,
    outcome: Result<(), Diagnostic>,
) -> Result<Instance, Failure> {
    let (attrs, hardware) = (model.spec().attrs, model.hardware());
    let is_current = outcome.is_ok() || live.reload(hardware).await.is_ok();
    live.note_in(&mut record, hardware);
    if !is_current {
        // A write whose result is unknown may have changed the uuid and the MACs.
        Identity::forget(&mut record);
    }
    let has_failed_update = outcome.is_err() && !prior.is_null();
    let mut actual = live.state(model, if has_failed_update { prior } else { planned });
    for attr in attrs.iter().filter(|attr| attr.is(Pve::Derived)) {
        actual.set(attr.name, addresses.get(attr.name).clone());
    }
    let value = match &outcome {
        Ok(()) if prior.is_null() => table::settle_new(attrs, planned, &actual),
        Ok(()) => table::settle(attrs, planned, &actual),
        Err(_) => actual,
    };
    let state = Instance { value, private: record.to_bytes() };
    match outcome {
        Ok(()) => Ok(state),
        Err(error) => Err(Failure::leaving(state, error)),
    }
}
