//! Stages an interface's edit, and waits for the reload that covers it.

use std::time::Duration;

use pve::network::{InterfaceWrite, StagedChange, Turn};
use pve::{Outcome, Refusal};
use tfplug::{Change, Diagnostic, Diagnostics, Failure, Instance, Value};

use super::interface::{InterfaceType, id};
use super::staged::Wanted;
use super::{UNRELOADED, messages, seconds, text, write};
use crate::context::Context;
use crate::report::{self, Arguments, OrReport};
use crate::table::{self, Record, Transition};

/// How often an edit steps back for another resource of the run, which may make or remove the interface in its way.
const TURNS: u32 = 30;
const PAUSE: Duration = Duration::from_millis(100);

/// A failure of one turn.
enum Setback {
    /// An interface would name another that is not there.
    Dangling(Failure),
    Final(Failure),
}

impl<T: Into<Failure>> From<T> for Setback {
    fn from(failure: T) -> Self {
        Self::Final(failure.into())
    }
}

/// The failure, unless another turn may get further. `cure` is for an interface that stays in the way.
async fn give_up(setback: Setback, turns: u32, cure: &str) -> Option<Failure> {
    match setback {
        Setback::Final(failure) => Some(failure),
        Setback::Dangling(mut failure) if turns == TURNS => {
            failure.diagnostic.detail += &format!("\n\n{cure}");
            Some(failure)
        }
        Setback::Dangling(_) => {
            tokio::time::sleep(PAUSE).await;
            None
        }
    }
}

/// Creates or updates.
pub async fn put(
    kind: &InterfaceType,
    context: &Context,
    change: Change,
    diagnostics: &mut Diagnostics,
) -> Result<Instance, Failure> {
    let cure = "Make that interface first. If it is a resource, refer to its `name`, so that the CLI knows the order.";
    let mut turns = 0;
    loop {
        turns += 1;
        let setback = match put_once(kind, context, &change, diagnostics).await {
            Ok(state) => return Ok(state),
            Err(setback) => setback,
        };
        give_up(setback, turns, cure).await.map_or(Ok(()), Err)?;
    }
}

pub async fn delete(
    kind: &InterfaceType,
    context: &Context,
    state: Instance,
    diagnostics: &mut Diagnostics,
) -> Result<(), Failure> {
    let cure = format!("That interface still uses this one, and must give it up first. {}", report::CREATE_FIRST);
    let mut turns = 0;
    while let Err(setback) = delete_once(kind, context, &state, diagnostics).await {
        turns += 1;
        give_up(setback, turns, &cure).await.map_or(Ok(()), Err)?;
    }
    Ok(())
}

async fn put_once(
    kind: &InterfaceType,
    context: &Context,
    change: &Change,
    diagnostics: &mut Diagnostics,
) -> Result<Instance, Setback> {
    let (prior, config, private, mut planned) =
        (&change.prior, &change.config, &change.planned.private, change.planned.value.clone());
    planned.set("id", id(&planned));
    let (attrs, node, name) = (kind.spec.attrs, text(&planned, "node_name"), text(&planned, "name"));
    let old = Record::open(private, attrs, prior)?;
    let mut record = old.after_apply(attrs, Transition { prior, planned: &planned, config });
    record.notes.clear();

    let mut turn = take_turn(context, node, name).await?;
    let is_ours = kind.owns_staged(&Wanted { attrs, record: &old, config, planned: &planned }, turn.network());
    let (live, staged) = (turn.network().interface(name), turn.network().staged_for(name));
    let writes = write::needed(kind, prior, &planned, live).is_some();
    if let Some(live) = live {
        // An interrupted run may have staged this very interface without getting to record it.
        if prior.is_null() && !(is_ours && staged.is_some_and(StagedChange::is_creation)) {
            return Err(messages::already_exists(node, name).into());
        }
        kind.check_type(node, live)?;
        let found = kind.mirror(live, prior);
        if let Some(list) = table::unforeseen_entry(attrs, prior, &planned, &found).filter(|_| !prior.is_null()) {
            return Err(report::list_has_grown(format!("{name} on {node}"), list).into());
        }
        if writes {
            write::refuse_loss_of_dhcp(live, &planned)?;
        }
    }
    let awaits_reload = old.notes.contains_key(UNRELOADED) || (is_ours && staged.is_some());
    if !writes && !awaits_reload {
        return Ok(Instance { value: planned, private: record.to_bytes() });
    }
    if is_ours {
        turn.claim(name);
    }
    let reloads = record.setting(attrs, &planned, "reload").is_true();
    if reloads {
        turn = refuse_foreign_changes(turn, node).await?;
    }
    if let Err(error) = turn.stage(name, |live| write::needed(kind, prior, &planned, live)).await {
        let diagnostic = Arguments { attrs, config }.failure(format!("Could not write {name} on {node}"), &error);
        let state = || unreloaded(prior.or(&planned), &record.still_owning(&old));
        return Err(write_failure(&error, diagnostic, state));
    }
    if !reloads {
        return Ok(unreloaded(&planned, &record));
    }
    let verdict = turn.reload(seconds(&record.setting(attrs, &planned, "timeout_reload"))).await;
    match messages::report_reload(node, verdict, diagnostics) {
        Ok(()) => Ok(Instance { value: planned, private: record.to_bytes() }),
        Err(diagnostic) => Err(Failure::leaving(unreloaded(&planned, &record), diagnostic).into()),
    }
}

async fn delete_once(
    kind: &InterfaceType,
    context: &Context,
    state: &Instance,
    diagnostics: &mut Diagnostics,
) -> Result<(), Setback> {
    let record = Record::open(&state.private, kind.spec.attrs, &state.value)?;
    let setting = |name| record.setting(kind.spec.attrs, &state.value, name);
    let (node, name) = (text(&state.value, "node_name"), text(&state.value, "name"));

    let mut turn = take_turn(context, node, name).await?;
    let staged = turn.network().staged_for(name);
    let was_never_active = staged.is_some_and(StagedChange::is_creation);
    match turn.network().interface(name) {
        Some(live) => kind.check_type(node, live)?,
        None if staged.is_none() && !record.notes.contains_key(UNRELOADED) => return Ok(()),
        None => {}
    }
    // Proxmox would leave each of them behind as a network card that does not exist.
    let is_on_it = |other: &&pve::network::Interface| {
        other.kind() != "OVSPort" && other.text("ovs_bridge").as_deref() == Some(name)
    };
    if let Some(port) = turn.network().interfaces.iter().find(is_on_it) {
        let refusal =
            Diagnostic::error(format!("Could not delete {name} on {node}"), format!("{} is a port of it.", port.name));
        return Err(Setback::Dangling(refusal.into()));
    }
    turn.claim(name);
    let reloads = setting("reload").is_true() && !was_never_active;
    if reloads {
        turn = refuse_foreign_changes(turn, node).await?;
    }
    if let Err(error) = turn.stage(name, |live| live.map(|_| InterfaceWrite::Delete)).await {
        let diagnostic = report::failure(format!("Could not delete {name} on {node}"), &error);
        return Err(write_failure(&error, diagnostic, || unreloaded(&state.value, &record)));
    }
    if !reloads {
        diagnostics.extend((!was_never_active).then(|| messages::deletion_staged(node, name)));
        return Ok(());
    }
    let verdict = turn.reload(seconds(&setting("timeout_reload"))).await;
    messages::report_reload(node, verdict, diagnostics)
        .map_err(|diagnostic| Failure::leaving(unreloaded(&state.value, &record), diagnostic).into())
}

async fn take_turn(context: &Context, node: &str, name: &str) -> Result<Turn, Diagnostic> {
    context.network.turn(context.client()?, node, Some(name)).await.or_report(messages::unreadable(node))
}

async fn refuse_foreign_changes(turn: Turn, node: &str) -> Result<Turn, Diagnostic> {
    turn.refuse_foreign_changes().await.map_err(|error| messages::reload_failure(node, &error))
}

fn write_failure(error: &pve::Error, diagnostic: Diagnostic, state: impl FnOnce() -> Instance) -> Setback {
    match error.outcome() {
        _ if error.is(Refusal::DanglingInterface) => Setback::Dangling(diagnostic.into()),
        Outcome::MayHaveHappened => Failure::leaving(state(), diagnostic).into(),
        Outcome::NeverSent | Outcome::Refused => diagnostic.into(),
    }
}

/// State that remembers the reload that it lacks, since Proxmox does not.
pub fn unreloaded(value: &Value, record: &Record) -> Instance {
    let mut record = record.clone();
    record.notes.insert(UNRELOADED.to_owned(), String::new());
    Instance { value: value.clone(), private: record.to_bytes() }
}
