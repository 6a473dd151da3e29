//! Reading a guest into state, on refresh and on import.

use pve::guest::{GuestKind, GuestLists, Whereabouts};
use pve::{Guest, Subject, ToParam};
use tfplug::{Diagnostic, Diagnostics, Instance, Severity, Value};

use super::destroy::cure_for_a_stranger;
use super::guest_type::{AddressQuery, GuestType};
use super::marker::UNCONFIRMED_NOTE;
use super::{marker, replacement};
use crate::context::Context;
use crate::report::{self, OrReport};
use crate::resources::guest::guards::identity::{self, Verdicts};
use crate::resources::guest::lookup::inventory::Inventory;
use crate::resources::guest::lookup::live::{Live, address_of};
use crate::resources::guest::planning::contract::facts::{Facts, Pending};
use crate::resources::guest::planning::contract::impact;
use crate::resources::guest::planning::extra;
use crate::resources::guest::planning::identity::stranger;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::Hardware;
use crate::resources::guest::planning::review::unsent;
use crate::resources::guest::planning::state::{from_bpg, has_lost_its_record, record_of, view_of};
use crate::table::{self, Attr, Origin, Record};

pub async fn refresh(
    model: &dyn GuestType,
    context: &Context,
    state: Instance,
    diagnostics: &mut Diagnostics,
) -> Result<Option<Instance>, Diagnostic> {
    let (attrs, hardware) = (model.spec().attrs, model.hardware());
    let mut record = record_of(attrs, &state)?;
    let mut guest = address_of(context.client()?, model, &state.value, &record)?;
    if !follow_to_a_node_that_is_up(context, &mut guest).await {
        diagnostics.push(report::node_down(&guest.node));
        return Ok(Some(state));
    }
    let Some(mut live) = Live::find(&guest, hardware).await? else { return Ok(None) };
    if has_lost_its_record(&state) {
        let detail = "The provider was killed while it changed this guest, and the CLI has lost the record of which arguments \
                      were set. An argument or a block that the killed apply was to remove is now left alone. To remove it, \
                      put it back for one apply that changes something, and take it out again.";
        diagnostics.push(Diagnostic::warning(format!("{guest} is managed as if it had been imported"), detail));
    }
    let is_first_look = record.is_from_bpg && record.notes.is_empty();
    if let Some(marker) = record.notes.remove(UNCONFIRMED_NOTE) {
        if live.view.get("lock").is_some() {
            let detail =
                "A task holds it, and may be the one that an earlier apply started. Plan again when it has ended.";
            return Err(Diagnostic::error(format!("{guest} is locked"), detail));
        }
        if !marker::carries(&live, &marker) {
            return Ok(None);
        }
    }
    if !identity::is_recorded(context, &live, hardware, &mut record).await {
        context.shared::<Verdicts>().reject(&live.guest);
        diagnostics.push(Diagnostic {
            severity: Severity::Warning,
            ..stranger(&live.guest, &cure_for_a_stranger(&live.guest))
        });
        return Ok(Some(state));
    }
    diagnostics.extend(replacement::missing_firewall(&live.guest, &record));
    complete(context, &mut live, view_of(attrs, &state.value).get(Key::Pool)).await?;
    let mut value = live.state(model, &state.value);
    value.set(impact::NAME, impact::none());
    from_bpg::hide_inherited_account(&mut record, is_first_look, &state.value, &mut value);
    if guest.kind == GuestKind::Container {
        from_bpg::note_unlimited_cores(&mut record, is_first_look, &value);
    }
    note(context, &live, hardware, &mut record).await;
    Facts::edit(&mut record, |facts| {
        facts.backup_storage = value.get("backup_on_destroy").as_text().map(str::to_owned)
    });
    note_pending(&live, &mut record, attrs, &state, &value).await?;
    unsent::note(attrs, &mut record, is_first_look, &state.value, &value);
    if !model.settings(&value, &record).allowed_nodes.is_empty() {
        value.set("node_name", live.guest.node.as_str());
    }
    let query =
        AddressQuery { live: &live, record: &record, prior: &state.value, should_wait: false, has_booted: false };
    model.observe(context, query, &mut value, diagnostics).await;
    model.note_renames(&mut record, &state.value, &value, None);
    Ok(Some(Instance { value, private: record.to_bytes() }))
}

/// False if the guest is on a node that is down. HA may have taken it to another.
async fn follow_to_a_node_that_is_up(context: &Context, guest: &mut Guest) -> bool {
    if !guest.client.is_down(&guest.node).await {
        return true;
    }
    let listed = context.shared::<GuestLists>().in_cluster(&guest.client).await.unwrap_or_default();
    match listed.get(&guest.vmid) {
        Some(found) => guest.node = found.node.clone(),
        None => return guest.client.is_free(guest.vmid).await.unwrap_or(false),
    }
    !guest.client.is_down(&guest.node).await
}

/// Records how to recognise the guest, and the facts that its plan will rest on.
async fn note(context: &Context, live: &Live, hardware: &dyn Hardware, record: &mut Record) {
    identity::note(live, hardware, record).await;
    live.note_in(record);
    context.shared::<Verdicts>().accept(live.guest.vmid, record, false);
    if let Some(surroundings) =
        context.shared::<Inventory>().surroundings(&live.guest.client, live.guest.kind, &live.view).await
    {
        Facts::edit(record, |facts| facts.surroundings = surroundings.of_guest(&live.view));
    }
}

/// The config shows pending changes as if they were in force. Which they are is read only when the config has changed.
async fn note_pending(
    live: &Live,
    record: &mut Record,
    attrs: &'static [Attr],
    before: &Instance,
    after: &Value,
) -> Result<(), Diagnostic> {
    let (guest, digest, mut pending) =
        (&live.guest, live.digest.as_ref().map(ToParam::to_param), Facts::of(record).pending);
    if !live.is_running {
        pending = Pending::default();
    } else if pending.digest != digest {
        pending.keys =
            guest.pending_keys().await.or_report(format!("Could not read the pending changes of {guest}"))?;
        pending.digest = digest;
        if record.is_applied && !pending.keys.is_empty() {
            let mut owned = before.value.clone();
            // A record is lost only in the middle of an update, which is then the likely cause of any removal.
            if !has_lost_its_record(before) {
                table::keep_owned(attrs, record, &mut owned);
            }
            pending.note_drift(&extra::edits(attrs, &before.value, after), &live.view, &view_of(attrs, &owned));
        }
        pending.unrecorded.retain(|_, key| pending.keys.contains(key));
        pending.removals.retain(|key, _| pending.keys.contains(key));
    }
    Facts::edit(record, |facts| facts.pending = pending);
    Ok(())
}

/// Adds the power state and the pool, from lists that all guests share.
async fn complete(context: &Context, live: &mut Live, known_pool: Option<&str>) -> Result<(), Diagnostic> {
    let (guest, lists) = (live.guest.clone(), context.shared::<GuestLists>());
    let (on_node, in_cluster) =
        tokio::join!(lists.on_node(&guest.client, &guest.node, guest.kind), lists.in_cluster(&guest.client));
    let summary = format!("Could not read the status of {guest}");
    // A node on which guests come and go all the time may never finish its list.
    let on_node = on_node.or_else(|error| if error.has_lost_a_race() { Ok(Default::default()) } else { Err(error) });
    live.set_running(match on_node.or_report(&summary)?.get(&guest.vmid) {
        Some(listed) => listed.status == "running",
        None => guest.status().await.or_report(&summary)?.is_running(),
    });
    let pool = in_cluster.or_report(&summary)?.get(&guest.vmid).and_then(|listed| listed.pool.clone());
    match (pool, known_pool) {
        (None, Some(known)) if may_be_in_pool(&guest, known).await.or_report(&summary)? => {
            live.view.set(Key::Pool, known)
        }
        (pool, _) => live.view.put(Key::Pool, pool),
    }
    Ok(())
}

/// The cluster's list hides a pool that the caller may not audit, which is no proof that the guest has left it.
async fn may_be_in_pool(guest: &Guest, pool: &str) -> pve::Result<bool> {
    match guest.client.pool_members(pool).await {
        Ok(members) => Ok(members.is_none_or(|members| members.contains(&guest.vmid))),
        Err(error) if error.is_not_found(Subject::Pool) => Ok(false),
        Err(pve::Error::Permission { .. }) => Ok(true),
        Err(error) => Err(error),
    }
}

/// Takes `node/vmid`, or the vmid alone.
pub async fn import(model: &dyn GuestType, context: &Context, id: &str) -> Result<Instance, Diagnostic> {
    let (hardware, kind) = (model.hardware(), model.hardware().kind());
    let (node, vmid) = id.trim().rsplit_once('/').unwrap_or(("", id.trim()));
    let vmid = vmid.parse().map_err(|_| {
        Diagnostic::error(
            format!("{id:?} is not the id of a {kind}"),
            "Give the node and the vmid, as in \"pve1/100\", or the vmid alone.",
        )
    })?;
    let mut guest = context.client()?.guest(kind, node, vmid);
    let missing = Diagnostic::error(
        format!("There is no {guest} to import"),
        format!("Check the vmid, and that the login has VM.Audit on /vms/{vmid}."),
    );
    if node.is_empty() {
        match guest.whereabouts().await.or_report(format!("Could not find {guest}"))? {
            Whereabouts::On(node) => guest.node = node,
            Whereabouts::Gone | Whereabouts::Hidden => return Err(missing),
        }
    }
    let mut live = Live::find(&guest, hardware).await?.ok_or(missing)?;
    complete(context, &mut live, None).await?;
    let mut record = Record::new(Origin::Imported);
    note(context, &live, hardware, &mut record).await;
    let mut value = live.state(model, &Value::Null);
    value.set("node_name", guest.node);
    Ok(Instance { value, private: record.to_bytes() })
}
