//! Getting the HA manager to start, stop or move a guest.
//!
//! For a guest in its care, those calls only file a request, and their task ends well whatever becomes of it. The
//! manager works in rounds of ten seconds. It drops a request that comes while it is busy with the guest, and it may
//! move the guest at any time. So a request is filed only when the manager is at rest, and counts as done only when
//! it is at rest again. One that was dropped is filed again, and never replaced by a harsher one.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pve::guest::{Guest, HaState, Whereabouts};
use pve::{Deadline, Error, Method, Outcome, Params, Task, TaskEnd, TaskFilter, Upid};

use super::reconcile::ATTEMPTS;

/// A request shows in the manager's state after one round. After this long, it never will.
const SILENCE: Duration = Duration::from_secs(45);
/// How long an idle manager may need to get its lock and begin.
pub const WAKING: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wish<'a> {
    Running,
    Off,
    On(&'a str),
}

/// A call that Proxmox carries out itself, or hands to the HA manager.
pub struct Request<'a> {
    pub action: &'static str,
    pub params: Params,
    pub wish: Wish<'a>,
}

/// One look at a guest, wherever it is.
pub struct Sighting {
    node: String,
    is_running: bool,
    state: Option<HaState>,
    lock: Option<String>,
}

/// Whether the manager has nothing under way, be it because it is done or because it has given up.
pub fn is_at_rest(state: Option<&HaState>, is_running: bool) -> bool {
    match state {
        Some(HaState::Started) => is_running,
        Some(HaState::Stopped) => !is_running,
        None | Some(HaState::Frozen | HaState::Error) => true,
        Some(_) => false,
    }
}

impl Sighting {
    fn is_at_rest(&self) -> bool {
        is_at_rest(self.state.as_ref(), self.is_running)
    }

    fn fulfils(&self, wish: Wish<'_>) -> bool {
        match wish {
            Wish::Running => self.is_running,
            Wish::Off => !self.is_running,
            Wish::On(node) => self.node == node,
        }
    }

    fn is_stuck(&self) -> bool {
        matches!(self.state, Some(HaState::Frozen | HaState::Error))
    }
}

/// `None` while the guest is between two nodes, or on one that cannot be reached and from which HA may recover it.
async fn look(guest: &Guest) -> pve::Result<Option<Sighting>> {
    let error = match guest.status().await {
        Ok(status) => {
            let (node, is_running, state) = (guest.node.clone(), status.is_running(), status.ha_state());
            return Ok(Some(Sighting { node, is_running, state, lock: status.lock().map(str::to_owned) }));
        }
        Err(error) => error,
    };
    if !error.is_transient() && !error.says("does not exist") {
        return Err(error);
    }
    match guest.whereabouts().await? {
        Whereabouts::On(node) if node != guest.node => Box::pin(look(&guest.on(&node))).await,
        Whereabouts::On(_) => Ok(None),
        _ => Err(error),
    }
}

/// What a wait has seen so far.
#[derive(Clone)]
struct Trail {
    node: String,
    state: Option<HaState>,
    /// Whether the manager has been at work on the guest.
    has_stirred: bool,
}

/// Follows the guest until the manager is at rest and `is_over` agrees. That is told whether the manager has stirred.
async fn watch<F>(
    guest: &mut Guest,
    deadline: Deadline,
    is_over: impl Fn(&Sighting, bool) -> F,
) -> pve::Result<(Sighting, bool)>
where
    F: Future<Output = bool>,
{
    let trail = Mutex::new(Trail { node: guest.node.clone(), state: None, has_stirred: false });
    let trail_now = || trail.lock().unwrap_or_else(PoisonError::into_inner);
    let (start, awake) = (guest.clone(), Deadline::after(WAKING));
    let probe = || async {
        let earlier = trail_now().clone();
        let Some(mut seen) = look(&start.on(&earlier.node)).await? else { return Ok(None) };
        if seen.state == Some(HaState::Queued) {
            // A manager that is disarmed takes on no new guest.
            if start.client.is_ha_disarmed().await.unwrap_or(false) {
                seen.state = Some(HaState::Frozen);
            } else if awake.has_passed() {
                return Err(unresponsive(&start));
            }
        }
        let has_stirred = earlier.has_stirred || !seen.is_at_rest() || seen.node != start.node;
        *trail_now() = Trail { node: seen.node.clone(), state: seen.state.clone(), has_stirred };
        Ok((seen.is_at_rest() && is_over(&seen, has_stirred).await).then_some((seen, has_stirred)))
    };
    let result = start.client.poll(deadline, "the HA manager", probe).await;
    let Trail { node, state, .. } = trail_now().clone();
    guest.node = node;
    match (result, state) {
        (Err(Error::Deadline { what }), Some(state)) => {
            Err(Error::Deadline { what: format!("{what}, which has {guest} in the state `{state}` on {}", guest.node) })
        }
        (result, _) => result,
    }
}

/// Waits until the manager has nothing under way for the guest.
pub async fn settle(guest: &mut Guest, deadline: Deadline) -> pve::Result<Sighting> {
    Ok(watch(guest, deadline, |_, _| async { true }).await?.0)
}

/// A request that has had its effect.
#[derive(Default)]
pub struct Done {
    pub end: TaskEnd,
    /// The task that filed it with the manager, if it went that way.
    pub filed: Option<Upid>,
}

impl Request<'_> {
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
                if seen.fulfils(self.wish) {
                    return Ok(Done::default());
                }
                is_managed = seen.state.is_some();
                self.refuse_if_hopeless(guest, &seen).await?;
            }
            let sent =
                guest.client.run_named_task(Method::Post, guest.path(self.action), self.params.clone(), deadline);
            let (end, filed) = match sent.await {
                Ok((end, Some(filed))) if end.is_ha_request => (end, filed),
                Ok((end, _)) => return Ok(Done { end, filed: None }),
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
        let (Wish::On(node), Some(_)) = (self.wish, &seen.state) else { return Ok(()) };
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
        let is_move = matches!(self.wish, Wish::On(_));
        let is_over = |seen: &Sighting, has_stirred: bool| {
            let is_plain = has_stirred || seen.fulfils(self.wish) || seen.is_stuck() || seen.state.is_none();
            let origin = &origin;
            // A migration can fail between two looks, and then leaves no trace but its task.
            async move { is_plain || silence.has_passed() || (is_move && failed_task(origin, filed).await.is_some()) }
        };
        let (seen, has_stirred) = watch(guest, deadline, is_over).await?;
        if seen.fulfils(self.wish) {
            return Ok(true);
        }
        let failure = failed_task(&origin, filed).await;
        let has_tried = has_stirred || failure.is_some();
        if seen.is_stuck() {
            return Err(stuck(guest, &seen, explain(guest, failure).await));
        }
        match self.wish {
            // On a third node, it was the manager's own move that came first.
            Wish::On(node) if has_tried && seen.state.is_some() && seen.node == origin.node => Err(Error::Invalid(
                format!("{}{}", self.fell_back(guest, node, failure.is_some()), explain(guest, failure).await),
            )),
            _ => Ok(false),
        }
    }

    fn fell_back(&self, guest: &Guest, target: &str, has_failed: bool) -> String {
        let mut text = format!("The HA manager has left {guest} on {}, and not on {target}.", guest.node);
        if ["targetstorage", "target-storage"].iter().any(|name| self.params.get(name).is_some()) {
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
}

/// The manager began something between the look and the call, or the reply was lost. A request can be filed twice.
fn was_overtaken(error: &Error) -> bool {
    const SIGNS: [&str; 7] = [
        "does not exist",
        "unable to find configuration file",
        "is locked",
        "not running",
        "already running",
        "target is local node",
        "command 'ha-manager",
    ];
    (error.outcome() == Outcome::MayHaveHappened && error.is_transient()) || SIGNS.iter().any(|text| error.says(text))
}

/// The guest's tasks since a request, newest first. The manager's own are hidden without `Sys.Audit` on the node.
pub async fn tasks_after(guest: &Guest, filed: &Upid) -> Vec<Task> {
    let filter = TaskFilter { vmid: Some(guest.vmid), since: Some(filed.start_time()), kind: None };
    let tasks = guest.client.recent_tasks(filed.node(), filter).await.unwrap_or_default();
    tasks.into_iter().take_while(|task| task.upid != *filed).collect()
}

async fn failed_task(guest: &Guest, filed: &Upid) -> Option<Task> {
    let is_the_managers =
        |task: &Task| ["start", "stop", "shutdown", "migrate"].iter().any(|verb| task.upid.kind().ends_with(verb));
    tasks_after(guest, filed).await.into_iter().find(|task| task.has_failed() && is_the_managers(task))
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

fn unresponsive(guest: &Guest) -> Error {
    Error::Invalid(format!(
        "The HA manager does not act on {guest}. Check with `ha-manager status` that it has an active master and is \
         armed, and apply again."
    ))
}
