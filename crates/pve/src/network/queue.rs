//! Stages edits one at a time and commits them as a group.
//!
//! A reload for each edit is slow, and reloads that overlap collide. One reload at the very end is no option, since a
//! provider cannot report an error once its calls have returned. So each caller takes a [`Turn`] on its node, stages
//! its edit and waits, and when the node has gone quiet one reload answers all who are waiting.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, oneshot};
use tokio::time::Instant;

use super::pace::Pace;
use super::{Interface, InterfaceWrite, Network, StagedChange};
use crate::{Client, Deadline, Error, Outcome, PerKey, Result, TaskEnd};

const TICK: Duration = Duration::from_millis(10);
/// How long the other callers get to claim what an interrupted run left staged.
const TIME_TO_CLAIM: Duration = Duration::from_secs(2);
const WRITE_ATTEMPTS: u32 = 4;

/// Why an edit was not activated.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReloadError {
    /// A reload would have activated these changes of someone else, so none was made.
    #[error("someone else has staged network changes")]
    Foreign(Vec<StagedChange>),
    /// The reload failed, or its end was not seen.
    #[error("{0}")]
    Failed(#[from] Error),
}

/// Lets the edits of one process take turns on each node, and share their reloads.
pub struct NetworkQueue {
    activates_foreign_changes: bool,
    nodes: PerKey<String, Node>,
    pace: Arc<Mutex<Pace>>,
}

struct Node {
    name: String,
    activates_foreign_changes: bool,
    /// Held for each turn, and throughout a reload.
    batch: Arc<tokio::sync::Mutex<Batch>>,
    traffic: Mutex<Traffic>,
    pace: Arc<Mutex<Pace>>,
}

struct Traffic {
    /// Those who have a turn or wait for one.
    callers: usize,
    last_activity: Instant,
}

/// What the next reload covers.
#[derive(Default)]
struct Batch {
    own: OwnChanges,
    waiters: Vec<oneshot::Sender<Result<TaskEnd, ReloadError>>>,
    timeout: Duration,
}

/// The staged changes that our callers account for.
#[derive(Default)]
struct OwnChanges {
    interfaces: BTreeSet<String>,
    changes: Vec<StagedChange>,
    /// What was staged before our first write.
    baseline: Option<Vec<StagedChange>>,
}

impl OwnChanges {
    fn foreign(&self, staged: &[StagedChange]) -> Vec<StagedChange> {
        let is_ours = |change: &StagedChange| {
            let came_with_our_writes = self.baseline.as_ref().is_some_and(|baseline| !baseline.contains(change));
            change.interface.as_ref().is_some_and(|name| self.interfaces.contains(name))
                || self.changes.contains(change)
                || (change.is_doubtful && came_with_our_writes)
        };
        staged.iter().filter(|change| !is_ours(change)).cloned().collect()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl NetworkQueue {
    /// With `activates_foreign_changes`, a reload goes ahead even if someone else has changes staged.
    pub fn new(activates_foreign_changes: bool) -> Self {
        Self { activates_foreign_changes, nodes: PerKey::default(), pace: Arc::default() }
    }

    /// Waits until the node is free, and reads its network as [`Client::network`] does.
    pub async fn turn(&self, client: &Client, node: &str, wanted: Option<&str>) -> Result<Turn> {
        let caller = Caller::enter(self.node(node));
        let batch = caller.wait_for_batch(client).await?;
        let network = client.network_at_once(node, wanted).await?;
        Ok(Turn { client: client.clone(), network, batch, caller })
    }

    fn node(&self, name: &str) -> Arc<Node> {
        let new = || Node {
            name: name.to_owned(),
            activates_foreign_changes: self.activates_foreign_changes,
            batch: Arc::default(),
            traffic: Mutex::new(Traffic { callers: 0, last_activity: Instant::now() }),
            pace: Arc::clone(&self.pace),
        };
        self.nodes.get_or(name.to_owned(), new)
    }
}

/// Holds off the node's next reload while it lives.
struct Caller(Arc<Node>);

impl Caller {
    fn enter(node: Arc<Node>) -> Self {
        lock(&node.traffic).callers += 1;
        lock(&node.pace).wave.caller_arrives();
        node.note_activity();
        Self(node)
    }

    async fn wait_for_batch(&self, client: &Client) -> Result<OwnedMutexGuard<Batch>> {
        client.before_sending(Arc::clone(&self.0.batch).lock_owned()).await
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.0.note_activity();
        lock(&self.0.traffic).callers -= 1;
    }
}

/// Sole use of a node's staged file, as far as this process goes.
pub struct Turn {
    client: Client,
    network: Network,
    batch: OwnedMutexGuard<Batch>,
    caller: Caller,
}

impl Turn {
    /// The network as it was when the turn began.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// Lets a reload activate whatever is staged for this interface.
    pub fn claim(&mut self, interface: &str) {
        self.batch.own.interfaces.insert(interface.to_owned());
    }

    /// Lets a reload activate just these changes.
    pub fn accept(&mut self, changes: impl IntoIterator<Item = StagedChange>) {
        self.batch.own.changes.extend(changes);
    }

    /// The staged changes that no caller has claimed or accepted.
    pub fn foreign_changes(&self) -> Vec<StagedChange> {
        self.batch.own.foreign(&self.network.staged)
    }

    /// Gives up the turn unless a reload would activate only what is ours.
    pub async fn refuse_foreign_changes(mut self) -> Result<Self, ReloadError> {
        let deadline = Deadline::after(TIME_TO_CLAIM);
        loop {
            let foreign = self.foreign_changes();
            if foreign.is_empty() || self.caller.0.activates_foreign_changes {
                return Ok(self);
            }
            if deadline.has_passed() {
                return Err(ReloadError::Foreign(foreign));
            }
            drop(self.batch);
            tokio::time::sleep(TICK).await;
            self.batch = self.caller.wait_for_batch(&self.client).await?;
        }
    }

    /// Stages the write that `needed` makes of the interface as it is. After a lost reply it looks, and asks again.
    pub async fn stage(
        &mut self,
        name: &str,
        needed: impl Fn(Option<&Interface>) -> Option<InterfaceWrite>,
    ) -> Result<()> {
        let node = &self.caller.0.name;
        self.batch.own.baseline.get_or_insert_with(|| self.network.staged.clone());
        let mut write = needed(self.network.interface(name));
        let mut doubt = None;
        for _ in 0..WRITE_ATTEMPTS {
            let Some(next) = write.take() else { break };
            let error = match self.client.write_interface(node, name, next).await {
                Ok(()) => return Ok(()),
                Err(error) if error.outcome() == Outcome::MayHaveHappened => error,
                Err(error) => return Err(error),
            };
            let Ok(live) = self.client.interface(node, name).await else { return Err(error) };
            write = needed(live.as_ref());
            doubt = write.is_some().then_some(error);
        }
        doubt.map_or(Ok(()), Err)
    }

    /// Ends the turn and waits for the reload that covers it. That reload gets the longest of its callers' timeouts.
    pub async fn reload(self, timeout: Duration) -> Result<TaskEnd, ReloadError> {
        let Self { client, mut batch, caller, .. } = self;
        let (sender, verdict) = oneshot::channel();
        if batch.waiters.is_empty() {
            tokio::spawn(Arc::clone(&caller.0).commit(client));
        }
        batch.waiters.push(sender);
        lock(&caller.0.pace).wave.edit_waits();
        batch.timeout = batch.timeout.max(timeout);
        drop((batch, caller));
        verdict.await.unwrap_or(Err(Error::Cancelled { outcome: Outcome::MayHaveHappened }.into()))
    }
}

impl Node {
    fn note_activity(&self) {
        lock(&self.traffic).last_activity = Instant::now();
        lock(&self.pace).last_activity = Instant::now();
    }

    fn is_quiet(&self) -> bool {
        let pace = *lock(&self.pace);
        let traffic = lock(&self.traffic);
        traffic.callers == 0 && Instant::now() >= pace.reload_at(traffic.last_activity)
    }

    async fn commit(self: Arc<Self>, client: Client) {
        while !self.is_quiet() {
            tokio::time::sleep(TICK).await;
        }
        let mut batch = self.batch.lock().await;
        let waiters = std::mem::take(&mut batch.waiters);
        lock(&self.pace).wave.reload_begins(waiters.len());
        let deadline = Deadline::after(std::mem::take(&mut batch.timeout));
        // An interrupted run still sends its reload: what stays staged would come into force at the next boot.
        let steadfast = client.uncancellable();
        let reload = client.with_grace(self.reload(&steadfast, &mut batch.own, deadline));
        let verdict = reload.await.unwrap_or_else(|interrupted| Err(interrupted.into()));
        self.note_activity();
        lock(&self.pace).wave.reload_ends(waiters.len());
        for waiter in waiters {
            // A caller that has gone away needs no answer.
            let _ = waiter.send(verdict.clone());
        }
    }

    async fn reload(&self, client: &Client, own: &mut OwnChanges, deadline: Deadline) -> Result<TaskEnd, ReloadError> {
        let earlier = client.await_earlier_reloads(&self.name, deadline).await?;
        if !self.activates_foreign_changes {
            let foreign = own.foreign(&client.network(&self.name, None).await?.staged);
            if !foreign.is_empty() {
                return Err(ReloadError::Foreign(foreign));
            }
        }
        let started = Instant::now();
        let upid = client.start_reload(&self.name, &earlier, deadline).await?;
        *own = OwnChanges::default();
        let mut end = client.follow_reload(&upid, deadline).await?;
        lock(&self.pace).last_reload_took = started.elapsed();
        end.warnings.extend(client.reload_complaints(&upid).await);
        Ok(end)
    }
}
