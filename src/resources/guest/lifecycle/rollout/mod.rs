//! An update that takes its guest down in its turn.
//!
//! The CLI sends each guest's update by itself, a few at a time and in any order. So an update waits only for updates
//! that are at work. What it must know of the others, it finds in Proxmox.

mod new_volumes;
mod queue;
mod readiness;
mod rebuild;

use pve::guest::ConfigPatch;
use pve::{Deadline, Guest};
use tfplug::{Diagnostic, Diagnostics};

pub use self::new_volumes::discard_scratch;
use self::queue::{Arrival, Place};
use super::change::carry_out;
use super::reconcile::Reconciler;
use crate::context::Context;
use crate::report::OrReport;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::contract::Contract;
use crate::resources::guest::planning::intent::Intent;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::model::HardwareOfKind;
use crate::resources::guest::planning::rollout::Rollout;
use crate::resources::guest::planning::rollout::turn::{Turn, fingerprint};
use crate::resources::guest::planning::step::Step;

/// Waits for the guest's turn. `None` if its update needs none.
pub async fn queue(
    context: &Context,
    (guest, hardware): (&Guest, HardwareOfKind),
    intent: &Intent,
    contract: &Contract,
    rollout: &Rollout,
    diagnostics: &mut Diagnostics,
) -> Result<Option<Place>, Diagnostic> {
    let is_down = !intent.was_running() && intent.ends_running == Some(true);
    let group = match &intent.facts.unfinished_turn {
        Some(turn) => &turn.group,
        None if rollout.is_set() && (contract.may_restart || contract.rebuild.is_some() || is_down) => &rollout.group,
        None => return Ok(None),
    };
    Arrival { context, guest, group, rollout, hardware, is_down }.wait(diagnostics).await.map(Some)
}

/// Tells whether the guest was booted.
pub async fn take_turn(reconciler: &mut Reconciler<'_>, intent: &Intent, place: Place) -> Result<bool, Diagnostic> {
    let was_up = reconciler.live.is_running && reconciler.live.turn.is_none();
    let is_serving = intent.ends_running.unwrap_or(reconciler.live.is_running);
    let result = match change(reconciler, intent, &place.group, is_serving, was_up).await {
        Ok(has_booted) => end_turn(reconciler).await.map(|()| has_booted),
        Err(mut failure) => {
            failure.detail += &retreat(reconciler, is_serving, was_up).await;
            Err(failure)
        }
    };
    place.leave(result)
}

async fn change(
    reconciler: &mut Reconciler<'_>,
    intent: &Intent,
    group: &str,
    is_serving: bool,
    was_up: bool,
) -> Result<bool, Diagnostic> {
    if reconciler.live.turn.is_some() {
        look_afresh(reconciler).await?;
        rebuild::take_back(reconciler).await?;
    }
    let settings = reconciler.settings;
    let planned_rebuild = reconciler.guards.as_ref().and_then(|guards| guards.contract.rebuild.clone());
    let view = &reconciler.live.view;
    let in_the_config = |name: &String| Key::named(view, name).map_or_else(|| name.clone(), |key| key.name_in(view));
    let turn = Turn {
        vmid: reconciler.live.guest.vmid.get(),
        group: group.to_owned(),
        is_serving,
        check: fingerprint(&settings.rollout.readiness.command),
        keys: intent.restart_causes.iter().map(in_the_config).collect(),
        swap: None,
    };
    mark(reconciler, Some(turn)).await?;
    let has_booted = match &planned_rebuild {
        Some(planned) => rebuild::swap_in(reconciler, intent, planned, is_serving).await.map(|()| is_serving)?,
        None => carry_out(reconciler, intent).await?,
    };
    if is_serving && (has_booted || !was_up) {
        await_readiness(reconciler).await?;
    }
    if is_serving && planned_rebuild.is_some() && settings.restarts_after_create {
        reconciler.restart().await?;
        await_readiness(reconciler).await?;
    }
    Ok(has_booted)
}

async fn await_readiness(reconciler: &mut Reconciler<'_>) -> Result<(), Diagnostic> {
    readiness::wait(
        &reconciler.live,
        reconciler.hardware,
        &reconciler.settings.rollout.readiness,
        reconciler.diagnostics,
    )
    .await
}

/// Lets the tasks of a killed or failed attempt end, and reads what they have left.
async fn look_afresh(reconciler: &mut Reconciler<'_>) -> Result<(), Diagnostic> {
    let (guest, timeouts) = (reconciler.live.guest.clone(), reconciler.settings.timeouts);
    guest
        .await_tasks(Deadline::after(timeouts.configure))
        .await
        .or_report(format!("A task is still at work on {guest}"))?;
    let mut live = Live::load(&guest, reconciler.hardware).await?;
    live.await_ha(reconciler.hardware, timeouts.migrate).await?;
    live.view.put(Key::Pool, reconciler.live.view.get(Key::Pool));
    reconciler.live = live;
    reconciler.refuse_a_stranger()
}

async fn mark(reconciler: &mut Reconciler<'_>, turn: Option<Turn>) -> Result<(), Diagnostic> {
    let due =
        |live: &Live| (live.turn != turn).then(|| Step::Mark { turn: turn.clone(), patch: ConfigPatch::default() });
    reconciler.amend(due).await
}

/// Frees what a rebuild has set aside, and takes the line out of the notes.
async fn end_turn(reconciler: &mut Reconciler<'_>) -> Result<(), Diagnostic> {
    reconciler.follow_ha().await?;
    reconciler.live.reload(reconciler.hardware).await?;
    rebuild::free_leftovers(reconciler, None).await
}

/// After a failure, leaves the guest as well as it can be. Returns a paragraph on how that is.
async fn retreat(reconciler: &mut Reconciler<'_>, is_serving: bool, was_up: bool) -> String {
    let guest = reconciler.live.guest.to_string();
    let is_rebuilding = reconciler.live.turn.as_ref().is_some_and(|turn| turn.swap.is_some());
    let is_untouched = was_up && !reconciler.has_gone_down;
    let attempt = async {
        look_afresh(reconciler).await?;
        let has_swapped = rebuild::take_back(reconciler).await?;
        if is_serving && !is_untouched {
            if !reconciler.live.is_running {
                reconciler.start().await?;
            }
            await_readiness(reconciler).await?;
        }
        end_turn(reconciler).await.map(|()| has_swapped)
    };
    // Anything else has just failed to get ready, or has no old system to go back to.
    let outcome = if is_rebuilding || is_untouched { Some(attempt.await) } else { None };
    match outcome {
        Some(Ok(true)) => format!("\n\n{guest} is back on its old volumes, and the new ones are deleted."),
        Some(Ok(false)) => String::new(),
        unfinished => {
            let cause =
                unfinished.and_then(Result::err).map(|error| format!(" {}.", error.summary)).unwrap_or_default();
            format!(
                "\n\nThe turn of {guest} is unfinished.{cause} The next apply counts it as down, and takes it up again."
            )
        }
    }
}
