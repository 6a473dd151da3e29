//! Whose turn it is.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use pve::{Deadline, Guest, PerKey, Vmid};
use tfplug::{Diagnostic, Diagnostics};
use tokio::sync::{Mutex, OnceCell, watch};

use crate::resources::guest::planning::model::{Hardware, HardwareOfKind};

use super::readiness;
use crate::context::Context;
use crate::report::{self, OrReport};
use crate::resources::guest::lifecycle::power;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::lookup::turns::{self, Unfinished};
use crate::resources::guest::planning::rollout::turn::fingerprint;
use crate::resources::guest::planning::rollout::{Readiness, Rollout};
use crate::resources::guest::planning::settings::Timeouts;

/// How long a guest gets to show that it is up after all, and how long its own update gets to arrive.
const MOMENT: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Groups {
    /// Read once, before this run has begun any turn of its own.
    unfinished: OnceCell<Unfinished>,
    by_name: PerKey<String, Group>,
}

#[derive(Default)]
struct Group {
    roll: watch::Sender<Roll>,
    /// Held while one guest's update starts another guest.
    starting: Mutex<()>,
}

#[derive(Default)]
struct Roll {
    down: BTreeMap<Vmid, Down>,
    done: Vec<Vmid>,
    /// The guest at which the roll has stopped.
    failed: Option<String>,
    /// The least `max_unavailable` of the guests so far.
    limit: Option<usize>,
}

enum Down {
    /// Its own update is at work.
    Attended,
    /// An earlier run left it. Holds the fingerprint of its `ready_command`.
    Left(Guest, String),
    /// Another guest's update is making it ready.
    Reviving,
}

enum Next {
    Go,
    Wait,
    Revive(Guest),
    /// It is down, and nothing here can show that it is ready.
    CannotRevive(Guest),
    Stopped(String),
}

impl Roll {
    fn next(&mut self, vmid: Vmid, is_down: bool, check: &str) -> Next {
        let is_counted = self.down.contains_key(&vmid);
        if let Some(failed) = self.failed.as_ref().filter(|_| !is_counted) {
            return Next::Stopped(failed.clone());
        }
        if is_counted || is_down || self.down.len() < self.limit.unwrap_or(1) {
            self.down.insert(vmid, Down::Attended);
            return Next::Go;
        }
        let is_anyone_at_work = self.down.values().any(|down| !matches!(down, Down::Left(..)));
        let left = self
            .down
            .values()
            .filter_map(|down| if let Down::Left(guest, own) = down { Some((guest, own)) } else { None });
        match left.max_by_key(|(_, own)| *own == check).map(|(guest, own)| (guest.clone(), own == check)) {
            Some((guest, true)) => {
                self.down.insert(guest.vmid, Down::Reviving);
                Next::Revive(guest)
            }
            Some((guest, false)) if !is_anyone_at_work => Next::CannotRevive(guest),
            _ => Next::Wait,
        }
    }

    fn standing(&self) -> String {
        match Vec::from_iter(self.done.iter().map(Vmid::to_string)).join(", ") {
            done if done.is_empty() => "No guest of the group has had its turn in this apply.".to_owned(),
            done => format!("These have had their turns in this apply: {done}."),
        }
    }
}

/// A guest's hold on its turn. Dropping it stops the roll.
pub struct Place {
    pub group: String,
    shared: Arc<Group>,
    guest: Guest,
}

impl Place {
    pub fn leave<T>(self, mut result: Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        match &mut result {
            Ok(_) => self.shared.roll.send_modify(|roll| {
                roll.down.remove(&self.guest.vmid);
                roll.done.push(self.guest.vmid);
            }),
            Err(failure) => {
                let (group, standing) = (&self.group, self.shared.roll.borrow().standing());
                failure.detail += &format!(
                    "\n\nThe rollout of the group {group} has stopped here. {standing} The others keep their change for the next apply."
                );
            }
        }
        result
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.shared.roll.send_modify(|roll| {
            if !roll.done.contains(&self.guest.vmid) {
                roll.failed.get_or_insert(self.guest.to_string());
            }
        });
    }
}

/// The update of one guest, before its turn.
pub struct Arrival<'a> {
    pub context: &'a Context,
    pub guest: &'a Guest,
    pub group: &'a str,
    pub hardware: HardwareOfKind,
    pub rollout: &'a Rollout,
    /// It is off and is to be started, which makes nothing worse.
    pub is_down: bool,
}

impl Arrival<'_> {
    pub async fn wait(&self, diagnostics: &mut Diagnostics) -> Result<Place, Diagnostic> {
        let Self { guest, group, .. } = *self;
        let shared = self.join(diagnostics).await?;
        let (mut changes, check) = (shared.roll.subscribe(), fingerprint(&self.rollout.readiness.command));
        tracing::debug!("step: {guest} waits for its turn in the group {group}");
        loop {
            changes.mark_unchanged();
            let mut next = Next::Wait;
            shared.roll.send_if_modified(|roll| {
                next = roll.next(guest.vmid, self.is_down, &check);
                matches!(next, Next::Go | Next::Revive(_))
            });
            match next {
                Next::Go => break,
                Next::Revive(other) => self.revive(&shared, &other).await?,
                Next::Stopped(failed) => {
                    let detail = format!(
                        "It stopped at {failed}. {} This guest was not touched, and its change is still planned.",
                        shared.roll.borrow().standing()
                    );
                    return Err(Diagnostic::error(
                        format!("The rollout of the group {group} did not reach {guest}"),
                        detail,
                    ));
                }
                Next::CannotRevive(other) if tokio::time::timeout(MOMENT, changes.changed()).await.is_err() => {
                    let detail = format!(
                        "{other} counts as down, since an earlier apply did not finish its turn. Its `ready_command` was \
                         another one, so only its own update can show that it is ready. Apply again once that has run. \
                         If no resource manages it any more, delete Ferrox's line from its notes."
                    );
                    return Err(Diagnostic::error(format!("{guest} must wait for {other}"), detail));
                }
                Next::CannotRevive(_) => {}
                Next::Wait => {
                    guest.client.cancellation().run_until_cancelled(changes.changed()).await;
                }
            }
            if guest.client.cancellation().is_cancelled() {
                return Err(Diagnostic::error(
                    format!("{guest} was interrupted before its turn"),
                    "It was not touched.",
                ));
            }
        }
        drop(shared.starting.lock().await);
        tracing::debug!("step: {guest} has its turn in the group {group}");
        Ok(Place { group: group.to_owned(), shared, guest: guest.clone() })
    }

    fn hardware_of(&self, guest: &Guest) -> &'static dyn Hardware {
        (self.hardware)(guest.kind)
    }

    /// The first guest of a group counts those that an earlier run left down.
    async fn join(&self, diagnostics: &mut Diagnostics) -> Result<Arc<Group>, Diagnostic> {
        let (groups, vmid) = (self.context.shared::<Groups>(), self.guest.vmid);
        let unfinished = groups.unfinished.get_or_try_init(|| turns::find(&self.guest.client)).await;
        let unfinished = unfinished.or_report(format!("Could not find out who is down in the group {}", self.group))?;
        let (shared, mut is_in_doubt) = (groups.by_name.get(self.group.to_owned()), false);
        shared.roll.send_modify(|roll| {
            if roll.limit.is_none() {
                let left = unfinished.turns.iter().filter(|(_, turn)| turn.group == self.group && turn.is_serving);
                roll.down.extend(left.map(|(guest, turn)| (guest.vmid, Down::Left(guest.clone(), turn.check.clone()))));
                diagnostics.extend(unfinished.unseen_nodes.iter().map(|node| {
                    let summary = format!("Guests on node {node} are not counted in the group {}", self.group);
                    Diagnostic::warning(
                        summary,
                        "The node cannot be reached, so more guests may be down than `max_unavailable` allows.",
                    )
                }));
            }
            let limit =
                roll.limit.map_or(self.rollout.max_unavailable, |limit| limit.min(self.rollout.max_unavailable));
            (roll.limit, is_in_doubt) = (Some(limit), roll.down.len() > limit && roll.down.contains_key(&vmid));
        });
        // With too many counted, one that is up after all must not go down beside the others.
        if is_in_doubt {
            let glance = Readiness { timeout: MOMENT, ..self.rollout.readiness.clone() };
            let live = Live::load(self.guest, self.hardware_of(self.guest)).await?;
            if live.is_running
                && readiness::wait(&live, self.hardware_of(self.guest), &glance, &mut Diagnostics::new()).await.is_ok()
            {
                shared.roll.send_modify(|roll| drop(roll.down.remove(&vmid)));
            }
        }
        Ok(shared)
    }

    /// Starts a guest that was left down and waits until it is ready, unless its own update arrives meanwhile.
    async fn revive(&self, shared: &Group, other: &Guest) -> Result<(), Diagnostic> {
        let is_ours = |roll: &Roll| matches!(roll.down.get(&other.vmid), Some(Down::Reviving));
        let (readiness, mut changes) = (&self.rollout.readiness, shared.roll.subscribe());
        tracing::debug!("step: make {other} ready, whose turn an earlier apply did not finish");
        let revived = async {
            let starting = shared.starting.lock().await;
            if !is_ours(&shared.roll.borrow()) {
                return Ok(());
            }
            let settled = other.await_tasks(Deadline::after(readiness.timeout)).await;
            settled.map_err(|error| report::failure(format!("A task is still at work on {other}"), &error))?;
            let found = Live::find_with_power(other, self.hardware_of(other)).await?;
            let Some(mut live) = found.filter(|live| live.turn.is_some()) else { return Ok(()) };
            if !live.is_running {
                power::start(&mut live, &Timeouts::all(readiness.timeout), &mut Diagnostics::new()).await?;
            }
            drop(starting);
            let mut warnings = Diagnostics::new();
            tokio::select! {
                ready = readiness::wait(&live, self.hardware_of(other), readiness, &mut warnings) => ready,
                () = async { drop(changes.wait_for(|roll| !is_ours(roll)).await) } => Ok(()),
            }
        };
        let mut result: Result<(), Diagnostic> = revived.await;
        shared.roll.send_modify(|roll| match &mut result {
            _ if !is_ours(roll) => result = Ok(()),
            Ok(()) => drop(roll.down.remove(&other.vmid)),
            Err(failure) => {
                roll.failed.get_or_insert(other.to_string());
                failure.detail += &format!(
                    "\n\nAn earlier apply left {other} in the middle of its turn, so {} was not touched. If no resource \
                     manages {other} any more, delete Ferrox's line from its notes.",
                    self.guest
                );
            }
        });
        result
    }
}
