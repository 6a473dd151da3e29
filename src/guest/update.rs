//! Changing a guest in place.

use pve::guest::GuestKind;
use pve::{Deadline, Method, Params};
use tfplug::{Change, Diagnostic, Diagnostics, Failure, Instance, Value};

use super::identity::Identity;
use super::live::{Live, address_of};
use super::model::{Look, Model, POOL};
use super::placement;
use super::plan::Intent;
use super::reconcile::Run;
use crate::provider::Context;
use crate::report::OrReport;
use crate::table::{self, Pve, Record};

/// The note that lists the keys which a failed apply left waiting for a restart.
pub const RESTART_OWED_NOTE: &str = "restart_owed";

pub async fn update(
    model: &dyn Model,
    context: &Context,
    mut change: Change,
    diagnostics: &mut Diagnostics,
) -> Result<Instance, Failure> {
    let (attrs, hardware) = (model.spec().attrs, model.hardware());
    let (prior, planned) = (&change.prior, &mut change.planned.value);
    let old = Record::open(&change.planned.private, attrs, prior)?;
    let mut record = old.after_apply(attrs, &change.config, prior, planned);
    let settings = model.settings(planned, &record);
    if planned.get("node_name").is_unknown() {
        placement::place(model, context, &settings, planned).await?;
    }
    let planned = &*planned;
    let intent = Intent::new(model, &old, &settings, [prior, planned, &change.config]);
    if intent.edits.is_empty() && !planned.has_unknown() {
        return Ok(Instance { value: planned.clone(), private: record.to_bytes() });
    }

    let mut live = Live::load(&address_of(context.client()?, model, prior, &old)?, hardware).await?;
    live.await_ha(hardware, settings.timeouts.migrate).await?;
    hardware.identity(&live.view).confirm(&live.guest, &old)?;
    live.view.put(POOL, intent.before.get(POOL));
    refuse_if_overtaken(&live, &intent)?;
    let was_running = live.is_running;
    let mut run = Run::new(hardware, &settings, live, diagnostics);
    run.sent_keys
        .extend(record.notes.remove(RESTART_OWED_NOTE).iter().flat_map(|keys| keys.split(',').map(str::to_owned)));

    let result = carry_out(&mut run, &intent).await;
    context.guests.originals.forget(&run.live.guest.vmid);
    let mut addresses = prior.clone();
    if let Ok(has_booted) = result {
        let should_wait = has_booted || intent.changes_networking;
        if planned.has_unknown() {
            addresses = planned.clone();
            let look = Look { live: &run.live, record: &record, prior, should_wait, has_booted };
            model.observe(context, look, &mut addresses, run.diagnostics).await;
        }
    } else {
        record = record.still_owning(&old);
        run.live.guest = run.live.guest.uncancellable();
        if was_running && !run.live.is_running && intent.ends_running != Some(false) {
            // Better running as it was than left off. If that fails too, the state says so.
            drop(run.start().await);
        } else if was_running && intent.may_restart() && !run.sent_keys.is_empty() {
            record.notes.insert(RESTART_OWED_NOTE.to_owned(), Vec::from_iter(run.sent_keys.clone()).join(","));
        }
    }
    finish(model, run.live, record, [prior, planned], &addresses, result.map(drop)).await
}

/// A device that came or went since the plan would turn its edits into something that the plan did not show.
fn refuse_if_overtaken(live: &Live, intent: &Intent) -> Result<(), Diagnostic> {
    let is_device =
        |key: &str| key.contains('/') || key.starts_with("net") || key.ends_with("state0") || key == "efidisk0";
    let settings = intent.edits.iter().filter(|edit| edit.place.sub_key.is_some());
    for key in settings.map(|edit| edit.place.key.as_str()).filter(|key| is_device(key)) {
        let has_appeared = live.view.get(key).is_some();
        if has_appeared != intent.before.get(key).is_some() {
            let (name, event) =
                (key.split_once('/').map_or(key, |(_, name)| name), if has_appeared { "added" } else { "removed" });
            let detail = format!("Someone {event} {name} after the plan was made. Nothing was changed. Plan again.");
            return Err(Diagnostic::error(format!("{} has changed since the plan", live.guest), detail));
        }
    }
    Ok(())
}

/// Tells whether the guest was booted.
async fn carry_out(run: &mut Run<'_>, intent: &Intent) -> Result<bool, Diagnostic> {
    let should_run = intent.ends_running.unwrap_or(run.live.is_running);
    if run.live.is_running && !should_run {
        run.shut_down(run.settings.timeouts.shutdown).await?;
        run.live.reload(run.hardware).await?;
    }
    run.reconcile(&intent.edits).await?;
    run.follow_ha().await?;
    if !run.live.is_running {
        if should_run {
            run.start().await?;
        }
        return Ok(should_run);
    }
    if intent.restart_causes.is_empty() {
        return Ok(false);
    }
    let waiting = match waiting_keys(run).await {
        // The HA manager may have begun to move the guest.
        Err(_) if run.live.is_ha_managed() => {
            run.follow_ha().await?;
            waiting_keys(run).await?
        }
        waiting => waiting?,
    };
    if waiting.is_empty() {
        return Ok(false);
    }
    if intent.may_restart() {
        run.restart().await?;
    } else {
        let detail = format!("Proxmox holds the change to {} until the guest is next started.", waiting.join(", "));
        run.diagnostics.push(Diagnostic::warning(format!("{} needs a restart", run.live.guest), detail));
    }
    Ok(intent.may_restart())
}

/// The keys that this apply sent and that the running guest has not taken.
async fn waiting_keys(run: &Run<'_>) -> Result<Vec<String>, Diagnostic> {
    let guest = &run.live.guest;
    let (mut waiting, others): (Vec<_>, Vec<_>) =
        run.sent_keys.iter().cloned().partition(|key| run.hardware.is_read_at_boot(&run.live.view, key));
    if !waiting.is_empty() && guest.kind == GuestKind::Vm {
        // Without this, a reboot from inside the guest would find the old data.
        let rebuilt =
            guest.run(Method::Put, "cloudinit", Params::new(), Deadline::after(run.settings.timeouts.configure));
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
    model: &dyn Model,
    mut live: Live,
    mut record: Record,
    [prior, planned]: [&Value; 2],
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
