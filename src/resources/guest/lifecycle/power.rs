//! Starting and stopping.
//!
//! A restart is a shutdown and a start, since Proxmox's reboot hides a failure to come back.

use std::time::{Duration, Instant};

use pve::guest::{GuestKind, HaState, PowerAction};
use pve::{Deadline, Guest, Outcome, Refusal, Upid};
use tfplug::{Diagnostic, Diagnostics};

use super::ha_request::{Done, HaRequest};
use super::reconcile::{ATTEMPTS, report_task};
use crate::report::OrReport;
use crate::resources::guest::lookup::ha;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::settings::Timeouts;

/// Time for Proxmox to report on a shutdown that has used all of its own.
const SHUTDOWN_MARGIN: Duration = Duration::from_secs(30);

pub async fn start(live: &mut Live, timeouts: &Timeouts, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
    let asked = live.guest.clone();
    carry_out(PowerAction::Start, live, timeouts.start, diagnostics)
        .await
        .or_report(format!("Could not start {asked}"))?;
    if live.guest.node != asked.node {
        let summary = format!("The HA manager started {asked} on {}, not on {}", live.guest.node, asked.node);
        let detail =
            "A rule or group, rebalancing, or a failed start made it choose that node. The guest is managed there.";
        diagnostics.push(Diagnostic::warning(summary, detail));
    }
    Ok(())
}

/// Cuts the power.
pub async fn stop(live: &mut Live, timeouts: &Timeouts, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
    let result = carry_out(PowerAction::Stop, live, timeouts.stop, diagnostics).await;
    result.map(drop).or_report(format!("Could not stop {}", live.guest))
}

/// Asks the guest to shut down. Its power is cut only if Proxmox says that it was asked and `patience` ran out, or
/// that it is paused. A wait that merely ends proves neither.
pub async fn shut_down(
    live: &mut Live,
    patience: Duration,
    timeouts: &Timeouts,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let began = Instant::now();
    // Proxmox can spend the time twice: on the agent, and then on the guest.
    let limit = patience * 2 + SHUTDOWN_MARGIN;
    let too_slow = format!("it did not shut down within {}", humantime::format_duration(patience));
    let (verb, reason) = match carry_out(PowerAction::ShutDown(patience), live, limit, diagnostics).await {
        Ok(Some(filed)) if began.elapsed() >= patience => match was_cut_by_manager(&live.guest, &filed).await {
            Some(false) => return Ok(()),
            Some(true) => ("was", too_slow),
            None => {
                ("may have been", format!("the HA manager does that after {}", humantime::format_duration(patience)))
            }
        },
        Err(error) if error.is(Refusal::Paused) || error.is(Refusal::ShutdownTimedOut) => {
            stop(live, timeouts, diagnostics).await?;
            ("was", if error.is(Refusal::Paused) { "it is paused".to_owned() } else { too_slow })
        }
        result => return result.map(drop).or_report(format!("Could not shut down {}", live.guest)),
    };
    let cure = match live.guest.kind {
        GuestKind::Vm => "Install the guest agent or let the guest obey ACPI, or give it more time.",
        GuestKind::Container => "Give it more time.",
    };
    let summary = format!("{} {verb} powered off", live.guest);
    diagnostics.push(Diagnostic::warning(summary, format!("That is because {reason}. {cure}")));
    Ok(())
}

/// The manager cuts a VM's power by itself, and only its task's log says so. `None` if that cannot be read.
async fn was_cut_by_manager(guest: &Guest, filed: &Upid) -> Option<bool> {
    for task in guest.tasks_after(filed).await.unwrap_or_default() {
        if task.upid.kind() == guest.kind.task_type("stop") {
            return Some(true);
        }
        if task.upid.kind() == guest.kind.task_type("shutdown") {
            return Some(
                guest.client.task_log(&task.upid).await.ok()?.iter().any(|line| pve::tells_of_power_cut(line)),
            );
        }
    }
    (guest.kind == GuestKind::Container).then_some(false)
}

/// Returns the task that filed the request with the HA manager, if one did.
async fn carry_out(
    action: PowerAction,
    live: &mut Live,
    limit: Duration,
    diagnostics: &mut Diagnostics,
) -> pve::Result<Option<Upid>> {
    // The manager's own delays are not taken from the guest's time.
    let deadline = Deadline::after(if live.is_ha_managed() { limit + ha::WAKING } else { limit });
    tracing::debug!("step: {action:?} of {}", live.guest);
    let (is_managed, leaves_running) = (live.is_ha_managed(), action == PowerAction::Start);
    let mut attempts = 1;
    let filed = loop {
        let error = match HaRequest::Power(action).send(&mut live.guest, is_managed, deadline).await {
            Ok(Done { end, filed }) => {
                report_task(&live.guest, end, diagnostics);
                break filed;
            }
            Err(error) if error.is_cancelled() || error.is_deadline() => return Err(error),
            Err(error) => error,
        };
        let may_pass = error.outcome() == Outcome::MayHaveHappened || error.is_locked();
        if may_pass {
            live.guest.await_tasks(deadline).await?;
        }
        if live.guest.status().await.is_ok_and(|status| status.is_running() == leaves_running) {
            break None;
        }
        if !may_pass || attempts == ATTEMPTS {
            return Err(error);
        }
        attempts += 1;
    };
    if filed.is_some() {
        live.ha = Some(if leaves_running { HaState::Started } else { HaState::Stopped });
    }
    live.view.set(Key::Node, &live.guest.node);
    live.set_running(leaves_running);
    Ok(filed)
}
