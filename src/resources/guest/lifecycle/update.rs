//! Changing a guest in place.

use tfplug::{Change, Diagnostic, Diagnostics, Failure, Instance};

use super::change::carry_out;
use super::finish::{Ending, finish};
use super::guest_type::{AddressQuery, GuestType};
use super::reconcile::{Guards, Reconciler};
use super::{destroy, rollout, safeguards};
use crate::context::Context;
use crate::report::{self};
use crate::resources::guest::guards::volumes::Work;
use crate::resources::guest::guards::{identity, release};
use crate::resources::guest::lookup::live::{Live, address_of};
use crate::resources::guest::lookup::placement;
use crate::resources::guest::lookup::source::Originals;
use crate::resources::guest::planning::contract::facts::Facts;
use crate::resources::guest::planning::contract::{Contract, impact};
use crate::resources::guest::planning::extra;
use crate::resources::guest::planning::identity::stranger;
use crate::resources::guest::planning::intent::Intent;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::HardwareOfKind;
use crate::resources::guest::planning::rollout::rebuild::Rebuild;
use crate::resources::guest::planning::state::RESTART_OWED_NOTE;
use crate::resources::guest::planning::state::withheld::Withheld;
use crate::table::{self, Record, Transition};

pub async fn update(
    model: &dyn GuestType,
    hardware_of: HardwareOfKind,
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
    Rebuild::note(None, &mut record);
    let has_a_turn = intent.rebuild.is_some() || intent.facts.unfinished_turn.is_some();
    if intent.edits.is_empty() && !planned.has_unknown() && !has_a_turn {
        Facts::edit(&mut record, |facts| facts.backup_storage = settings.backup_storage.clone());
        let mut value = planned.clone();
        value.set(impact::NAME, prior.get(impact::NAME).clone());
        return Ok(Instance { value, private: record.to_bytes() });
    }

    let guest = address_of(context.client()?, model, prior, &old)?;
    let goal = intent.goal(Some(guest.vmid), &settings);
    let contract = Contract::new(hardware, &intent, &goal, &goal.steps(hardware)?);
    let place =
        rollout::queue(context, (&guest, hardware_of), &intent, &contract, &settings.rollout, diagnostics).await?;
    let work = Work::begin(context, guest.vmid).await;
    let mut live = match intent.only_relabels_a_stopped_guest() && place.is_none() && !planned.has_unknown() {
        true => Live::load_as_off(&guest, hardware).await?,
        false => Live::load(&guest, hardware).await?,
    };
    live.await_ha(hardware, settings.timeouts.migrate).await?;
    // A killed apply may have given it the MAC or the uuid that the configuration asks for.
    let found = hardware.identity(&live.view);
    if !found.shares_a_mark(&hardware.identity(&goal.wanted))
        && !identity::is_recorded(context, &live, hardware, &mut record).await
    {
        return Err(stranger(&live.guest, &destroy::cure_for_a_stranger(&live.guest)).into());
    }
    live.view.put(Key::Pool, intent.before.get(Key::Pool));
    refuse_if_overtaken(model, &live, &intent, transition)?;
    if live.turn.is_some() && intent.facts.unfinished_turn.is_none() {
        return Err(
            report::changed_since_the_plan(&live.guest, "Another apply has begun its turn in a rollout.").into()
        );
    }
    extra::note_inherited(&mut record, &live.view, prior, planned);
    let was_running = live.is_running;
    let mut reconciler = Reconciler::new(model, context, &change.config, &settings, live, diagnostics);
    reconciler.guards = Some(Guards { contract, identity: found, work });
    record.notes.remove(RESTART_OWED_NOTE);
    reconciler.sent_keys.extend(intent.owed_keys.clone());
    let mut result = match place {
        Some(place) => rollout::take_turn(&mut reconciler, &intent, place).await,
        None => carry_out(&mut reconciler, &intent).await,
    };
    if reconciler.has_met_a_stranger {
        return Err(stranger(&reconciler.live.guest, &destroy::cure_for_a_stranger(&reconciler.live.guest)).into());
    }
    safeguards::close_snapshots(&mut reconciler, result.as_mut().err()).await;
    release::finish_deletes(context, &guest.client, guest.vmid, reconciler.diagnostics).await;
    context.shared::<Originals>().forget(reconciler.live.guest.vmid);
    let mut addresses = prior.clone();
    if let Ok(has_booted) = result {
        intent.rebuild.iter().for_each(|rebuild| rebuild.note_outcome(&reconciler.live.view, &mut record));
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
