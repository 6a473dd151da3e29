//! Changing a guest in place.

use pve::Deadline;
use pve::guest::GuestKind;
use tfplug::{Change, Diagnostic, Diagnostics, Failure, Instance};

use super::destroy;
use super::finish::{Ending, finish};
use super::guest_type::{AddressQuery, GuestType};
use super::reconcile::{Guards, Reconciler};
use crate::context::Context;
use crate::report::{self, OrReport};
use crate::resources::guest::guards::volumes::Work;
use crate::resources::guest::guards::{identity, release};
use crate::resources::guest::lookup::live::{Live, address_of};
use crate::resources::guest::lookup::placement;
use crate::resources::guest::lookup::source::Originals;
use crate::resources::guest::planning::contract::{Contract, impact};
use crate::resources::guest::planning::identity::stranger;
use crate::resources::guest::planning::intent::Intent;
use crate::resources::guest::planning::intent::restart;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::state::RESTART_OWED_NOTE;
use crate::resources::guest::planning::state::withheld::Withheld;
use crate::table::{self, Record, Transition};

pub async fn update(
    model: &dyn GuestType,
    context: &Context,
    mut change: Change,
    diagnostics: &mut Diagnostics,
) -> Result<Instance, Failure> {
    let (attrs, hardware) = (model.spec().attrs, model.hardware());
    let (prior, planned) = (&change.prior, &mut change.planned.value);
    let mut old = Record::open(&change.planned.private, attrs, prior)?;
    let withheld = Withheld::disclose(planned, &mut old);
    let mut record = old.after_apply(attrs, Transition { prior, planned, config: &change.config });
    let settings = model.settings(planned, &record);
    if planned.get("node_name").is_unknown() {
        placement::place(model, context, &settings, planned).await?;
    }
    let planned = &*planned;
    let transition = Transition { prior, planned, config: &change.config };
    let intent = Intent::new(model, &old, &settings, transition);
    if intent.edits.is_empty() && !planned.has_unknown() {
        let mut value = planned.clone();
        value.set(impact::NAME, prior.get(impact::NAME).clone());
        return Ok(Instance { value, private: record.to_bytes() });
    }

    let guest = address_of(context.client()?, model, prior, &old)?;
    let work = Work::begin(context, guest.vmid).await;
    let mut live = Live::load(&guest, hardware).await?;
    live.await_ha(hardware, settings.timeouts.migrate).await?;
    // A killed apply may have given it the MAC or the uuid that the configuration asks for.
    let goal = intent.goal(Some(guest.vmid), &settings);
    let found = hardware.identity(&live.view);
    if !found.shares_a_mark(&hardware.identity(&goal.wanted))
        && !identity::is_recorded(context, &live, hardware, &mut record).await
    {
        return Err(stranger(&live.guest, &destroy::cure_for_a_stranger(&live.guest)).into());
    }
    live.view.put(Key::Pool, intent.before.get(Key::Pool));
    refuse_if_overtaken(model, &live, &intent, transition)?;
    let contract = Contract::new(hardware, &intent, &goal, &goal.steps(hardware)?);
    let was_running = live.is_running;
    let mut reconciler = Reconciler::new(model, context, &change.config, &settings, live, diagnostics);
    reconciler.guards = Some(Guards { contract, identity: found, work });
    record.notes.remove(RESTART_OWED_NOTE);
    reconciler.sent_keys.extend(intent.owed_keys.clone());
    let result = carry_out(&mut reconciler, &intent).await;
    if reconciler.has_met_a_stranger {
        return Err(stranger(&reconciler.live.guest, &destroy::cure_for_a_stranger(&reconciler.live.guest)).into());
    }
    release::finish_deletes(context, &guest.client, guest.vmid, reconciler.diagnostics).await;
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
    let has_nothing_pending =
        intent.restart_causes.is_empty() && intent.facts.pending.keys.is_empty() && !reconciler.has_kept_a_device;
    let change = Transition { planned: &withheld.hidden_in(planned), ..transition };
    finish(
        model,
        context,
        reconciler.live,
        Ending { change, record, addresses: &addresses, has_nothing_pending, outcome: result.map(drop) },
    )
    .await
}

/// A device that came or went since the plan would turn its edits into something that the plan did not show.
fn refuse_if_overtaken(
    model: &dyn GuestType,
    live: &Live,
    intent: &Intent,
    Transition { prior, planned, .. }: Transition<'_>,
) -> Result<(), Diagnostic> {
    if let Some(list) = table::unforeseen_entry(model.spec().attrs, prior, planned, &live.state(model, prior)) {
        return Err(report::list_has_grown(&live.guest, list));
    }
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
            return Err(report::changed_since_the_plan(
                &live.guest,
                &format!("Someone {event} {name} after the plan was made."),
            ));
        }
    }
    Ok(())
}

/// Tells whether the guest was booted.
async fn carry_out(reconciler: &mut Reconciler<'_>, intent: &Intent) -> Result<bool, Diagnostic> {
    super::reattach::take_back_removals(reconciler, &intent.edits).await?;
    let should_run = intent.ends_running.unwrap_or(reconciler.live.is_running);
    if reconciler.live.is_running && !should_run {
        reconciler.check_before_stopping(&intent.edits).await?;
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
    let may_restart = intent.may_restart() && reconciler.may_restart();
    if may_restart {
        reconciler.restart().await?;
        refuse_if_still_pending(reconciler).await?;
    } else {
        let detail = format!("Proxmox holds the change to {} until the guest is next started.", waiting.join(", "));
        reconciler.diagnostics.push(Diagnostic::warning(format!("{} needs a restart", reconciler.live.guest), detail));
    }
    Ok(may_restart)
}

/// A change that fails at the start stays pending, and the config would go on showing it as if it were in force.
async fn refuse_if_still_pending(reconciler: &mut Reconciler<'_>) -> Result<(), Diagnostic> {
    reconciler.follow_ha().await?;
    reconciler.live.reload(reconciler.hardware).await?;
    let guest = &reconciler.live.guest;
    let mut pending = guest.pending_keys().await.or_report(format!("Could not read the pending changes of {guest}"))?;
    pending.retain(|key| reconciler.sent_keys.contains(key));
    if pending.is_empty() {
        return Ok(());
    }
    let detail = "It was restarted, and Proxmox still holds the change as pending. The log of its last start says why.";
    Err(Diagnostic::error(format!("{guest} has not taken the change to {}", pending.join(", ")), detail))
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
