//! Stages an interface's edit, and waits for the reload that covers it.

use pve::Outcome;
use pve::network::{InterfaceWrite, StagedChange, Turn};
use tfplug::{Change, Diagnostic, Diagnostics, Failure, Instance, Value};

use super::interface::{InterfaceType, id};
use super::staged::Wanted;
use super::{UNRELOADED, messages, seconds, text, write};
use crate::context::Context;
use crate::report::{self, Arguments, OrReport};
use crate::table::{Record, Transition};

/// Creates or updates.
pub async fn put(
    kind: &InterfaceType,
    context: &Context,
    change: Change,
    diagnostics: &mut Diagnostics,
) -> Result<Instance, Failure> {
    let Change { prior, planned: Instance { value: mut planned, private }, config } = change;
    planned.set("id", id(&planned));
    let (attrs, node, name) = (kind.spec.attrs, text(&planned, "node_name"), text(&planned, "name"));
    let old = Record::open(&private, attrs, &prior)?;
    let mut record = old.after_apply(attrs, Transition { prior: &prior, planned: &planned, config: &config });
    record.notes.clear();

    let mut turn = take_turn(context, node, name).await?;
    let is_ours = kind.owns_staged(&Wanted { attrs, record: &old, config: &config, planned: &planned }, turn.network());
    let (live, staged) = (turn.network().interface(name), turn.network().staged_for(name));
    let writes = write::needed(kind, &prior, &planned, live).is_some();
    if let Some(live) = live {
        // An interrupted run may have staged this very interface without getting to record it.
        if prior.is_null() && !(is_ours && staged.is_some_and(StagedChange::is_creation)) {
            return Err(messages::already_exists(node, name).into());
        }
        kind.check_type(node, live)?;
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
    if let Err(error) = turn.stage(name, |live| write::needed(kind, &prior, &planned, live)).await {
        let diagnostic =
            Arguments { attrs, config: &config }.failure(format!("Could not write {name} on {node}"), &error);
        let state = || unreloaded(prior.or(&planned), &record.still_owning(&old));
        return Err(write_failure(&error, diagnostic, state));
    }
    if !reloads {
        return Ok(unreloaded(&planned, &record));
    }
    let verdict = turn.reload(seconds(&record.setting(attrs, &planned, "timeout_reload"))).await;
    match messages::report_reload(node, verdict, diagnostics) {
        Ok(()) => Ok(Instance { value: planned, private: record.to_bytes() }),
        Err(diagnostic) => Err(Failure::leaving(unreloaded(&planned, &record), diagnostic)),
    }
}

pub async fn delete(
    kind: &InterfaceType,
    context: &Context,
    state: Instance,
    diagnostics: &mut Diagnostics,
) -> Result<(), Failure> {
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
        .map_err(|diagnostic| Failure::leaving(unreloaded(&state.value, &record), diagnostic))
}

async fn take_turn(context: &Context, node: &str, name: &str) -> Result<Turn, Diagnostic> {
    context.network.turn(context.client()?, node, Some(name)).await.or_report(messages::unreadable(node))
}

async fn refuse_foreign_changes(turn: Turn, node: &str) -> Result<Turn, Diagnostic> {
    turn.refuse_foreign_changes().await.map_err(|error| messages::reload_failure(node, &error))
}

fn write_failure(error: &pve::Error, diagnostic: Diagnostic, state: impl FnOnce() -> Instance) -> Failure {
    match error.outcome() {
        Outcome::MayHaveHappened => Failure::leaving(state(), diagnostic),
        Outcome::NeverSent | Outcome::Refused => diagnostic.into(),
    }
}

/// State that remembers the reload that it lacks, since Proxmox does not.
pub fn unreloaded(value: &Value, record: &Record) -> Instance {
    let mut record = record.clone();
    record.notes.insert(UNRELOADED.to_owned(), String::new());
    Instance { value: value.clone(), private: record.to_bytes() }
}
