//! Getting the HA manager to start, stop or move a guest.
//!
//! For a guest in its care, those calls only file a request, and their task ends well whatever becomes of it. The
//! manager works in rounds of ten seconds. It drops a request that comes while it is busy with the guest, and it may
//! move the guest at any time. So a request is filed only when the manager is at rest, and counts as done only when
//! it is at rest again. One that was dropped is filed again, and never replaced by a harsher one.

use std::time::Duration;

use pve::guest::{HaState, MigrateOptions, PowerAction};
use pve::{Deadline, Error, Finished, Guest, Outcome, Refusal, Subject, Task, TaskEnd, Upid};

use super::reconcile::ATTEMPTS;
use crate::resources::guest::lookup::ha::{Sighting, settle, unresponsive, watch};

/// A request shows in the manager's state after one round. After this long, it never will.
const SILENCE: Duration = Duration::from_secs(45);

/// A call that Proxmox carries out itself, or hands to the HA manager.
pub enum HaRequest {
    Power(PowerAction),
    Migrate(MigrateOptions),
}

/// A request that has had its effect.
#[derive(Default)]
pub struct Done {
    pub end: TaskEnd,
    /// The task that filed it with the manager, if it went that way.
    pub filed: Option<Upid>,
}

impl HaRequest {
    fn is_fulfilled(&self, seen: &Sighting) -> bool {
        match self {
            Self::Power(action) => seen.is_running == (*action == PowerAction::Start),
            Self::Migrate(options) => seen.node == options.node,
        }
    }

    /// Makes the call. For a guest that is known to be managed, or turns out to be, it sees the manager through and
    /// leaves `guest` pointing at its node.
    pub async fn send(&self, guest: &mut Guest, mut is_managed: bool, deadline: Deadline) -> pve::Result<Done> {
        for attempt in 1..=ATTEMPTS {
            if is_managed {
                let mut seen = settle(guest, deadline).await?;
                if seen.lock.is_some() {
                    guest.await_tasks(deadline).await?;
                    seen = settle(guest, deadline).await?;
                }
                if self.is_fulfilled(&seen) {
                    return Ok(Done::default());
                }
                is_managed = seen.state.is_some();
                self.refuse_if_hopeless(guest, &seen).await?;
            }
            let sent = match self {
                Self::Power(action) => guest.power(*action, deadline).await,
                Self::Migrate(options) => guest.migrate(options, deadline).await,
            };
            let (end, filed) = match sent {
                Ok(Finished { end, task: Some(filed), .. }) if end.is_ha_request => (end, filed),
                Ok(Finished { end, .. }) => return Ok(Done { end, filed: None }),
                Err(error) if is_managed && attempt < ATTEMPTS && was_overtaken(&error) => continue,
                Err(error) => return Err(error),
            };
            is_managed = true;
            if self.await_effect(guest, &filed, deadline).await? {
                return Ok(Done { end, filed: Some(filed) });
            }
        }
        Err(unresponsive(guest))
    }

    async fn refuse_if_hopeless(&self, guest: &Guest, seen: &Sighting) -> pve::Result<()> {
        if seen.is_stuck() {
            return Err(stuck(guest, seen, String::new()));
        }
        // The manager would run into the lock, and give up on the guest. A start lifts the lock of a hibernation.
        if let Some(lock) = seen.lock.as_ref().filter(|lock| seen.state.is_some() && *lock != "suspended") {
            return Err(Error::Invalid(format!(
                "{guest} is locked ({lock}), so the HA manager was not asked. Apply again when the task that holds \
                 the lock has ended. If none is running, `qm unlock` or `pct unlock` clears it."
            )));
        }
        let (Self::Migrate(MigrateOptions { node, .. }), Some(_)) = (self, &seen.state) else { return Ok(()) };
        guest.client.ha_obstacle_on(node).await?.map_or(Ok(()), |state| {
            Err(Error::Invalid(format!(
                "The HA manager moves no guest to {node}, whose state is `{state}`. Apply again when the node is \
                 online, or choose another one."
            )))
        })
    }

    /// False if the request was dropped.
    async fn await_effect(&self, guest: &mut Guest, filed: &Upid, deadline: Deadline) -> pve::Result<bool> {
        let (origin, silence) = (guest.clone(), Deadline::after(SILENCE));
        let is_move = matches!(self, Self::Migrate(_));
        let is_over = |seen: &Sighting, has_stirred: bool| {
            let is_plain = has_stirred || self.is_fulfilled(seen) || seen.is_stuck() || seen.state.is_none();
            let origin = &origin;
            // A migration can fail between two looks, and then leaves no trace but its task.
            async move { is_plain || silence.has_passed() || (is_move && failed_task(origin, filed).await.is_some()) }
        };
        let (seen, has_stirred) = watch(guest, deadline, is_over).await?;
        if self.is_fulfilled(&seen) {
            return Ok(true);
        }
        let failure = failed_task(&origin, filed).await;
        let has_tried = has_stirred || failure.is_some();
        if seen.is_stuck() {
            return Err(stuck(guest, &seen, explain(guest, failure).await));
        }
        match self {
            // On a third node, it was the manager's own move that came first.
            Self::Migrate(options) if has_tried && seen.state.is_some() && seen.node == origin.node => {
                Err(Error::Invalid(format!(
                    "{}{}",
                    fell_back(guest, options, failure.is_some()),
                    explain(guest, failure).await
                )))
            }
            _ => Ok(false),
        }
    }
}

/// The manager began something between the look and the call, or the reply was lost. A request can be filed twice.
fn was_overtaken(error: &Error) -> bool {
    let is_a_sign = |refusal| {
        matches!(
            refusal,
            Refusal::NotFound(Subject::Guest)
                | Refusal::NotRunning
                | Refusal::AlreadyRunning
                | Refusal::AlreadyOnNode
                | Refusal::HaRequestFailed
        )
    };
    (error.outcome() == Outcome::MayHaveHappened && error.is_transient())
        || error.is_locked()
        || error.refusal().is_some_and(is_a_sign)
}

async fn failed_task(guest: &Guest, filed: &Upid) -> Option<Task> {
    let is_the_managers =
        |task: &Task| ["start", "stop", "shutdown", "migrate"].iter().any(|verb| task.upid.kind().ends_with(verb));
    guest.tasks_after(filed).await.ok()?.into_iter().find(|task| task.has_failed() && is_the_managers(task))
}

/// A paragraph on a failed task, with the end of its log.
async fn explain(guest: &Guest, task: Option<Task>) -> String {
    let Some(task) = task else { return String::new() };
    match guest.client.wait_task(&task.upid, Deadline::after(Duration::ZERO)).await {
        Err(error) => format!("\n\n{}", crate::report::failure("", &error).detail),
        Ok(_) => String::new(),
    }
}

fn stuck(guest: &Guest, seen: &Sighting, cause: String) -> Error {
    Error::Invalid(if seen.state == Some(HaState::Frozen) {
        format!(
            "The HA manager has frozen {guest}, and acts on no request for it. Either HA is disarmed, which \
             `ha-manager crm-command arm-ha` ends, or node {} is being updated or restarted. Apply again afterwards.",
            guest.node
        )
    } else {
        let (id, power) = (guest.ha_id(), if seen.is_running { "still running" } else { "off" });
        format!(
            "The HA manager has given up on {guest}, which is {power} on {}, and holds it in the state `error`. Remove \
             the cause, clear that state with `ha-manager set {id} --state disabled`, and apply again.{cause}",
            guest.node
        )
    })
}

fn fell_back(guest: &Guest, options: &MigrateOptions, has_failed: bool) -> String {
    let mut text = format!("The HA manager has left {guest} on {}, and not on {}.", guest.node, options.node);
    if !options.storages.is_empty() {
        text.push_str(" HA cannot change a disk's storage on the way, so both nodes need the present one.");
    }
    text.push_str(if has_failed {
        " Remove the cause of the failed migration, and apply again."
    } else {
        " Either an HA rule or group prefers another node and must be changed first, or the migration failed. \
             `journalctl -u pve-ha-lrm` on the node says which."
    });
    text
}
