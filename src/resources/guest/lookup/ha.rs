//! Watching a guest that the HA manager may start, stop or move at any time.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pve::guest::{HaState, Whereabouts};
use pve::{Deadline, Error, Guest, Subject};

/// How long an idle manager may need to get its lock and begin.
pub const WAKING: Duration = Duration::from_secs(180);

/// One look at a guest, wherever it is.
pub struct Sighting {
    pub node: String,
    pub is_running: bool,
    pub state: Option<HaState>,
    pub lock: Option<String>,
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

    pub fn is_stuck(&self) -> bool {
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
    if !error.is_transient() && !error.is_not_found(Subject::Guest) {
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
pub async fn watch<F>(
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

pub fn unresponsive(guest: &Guest) -> Error {
    Error::Invalid(format!(
        "The HA manager does not act on {guest}. Check with `ha-manager status` that it has an active master and is \
         armed, and apply again."
    ))
}
