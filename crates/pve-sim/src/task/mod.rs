//! Tasks: work that goes on after its call has returned a UPID.

mod routes;

use std::time::Duration;

pub(crate) use routes::routes;
use tokio_util::sync::CancellationToken;

use crate::access::Caller;
use crate::api::Call;
use crate::cluster::now;
use crate::{ApiError, Cluster, Result, State, fail};

/// What a fault does to the task that a call starts.
#[derive(Clone)]
pub enum TaskFault {
    /// Ends it with this error.
    Fail(String),
    /// Adds this warning to its log, and lets it go on.
    Warn(String),
    /// Works until the token is cancelled.
    Hold(CancellationToken),
}

/// A running or finished task, as the API reports it.
pub struct TaskRecord {
    /// The ID that the call returned.
    pub upid: String,
    /// The node on which it runs.
    pub node: String,
    /// The type in its UPID, such as `qmstart`.
    pub kind: String,
    /// What it works on, such as a vmid; it may be empty.
    pub id: String,
    /// Who started it.
    pub owner: Caller,
    /// The lines that it has logged so far.
    pub log: Vec<String>,
    /// `None` while the task runs.
    pub exit_status: Option<String>,
    pid: u32,
    started: u64,
    ended: Option<u64>,
    warnings: usize,
    worked: bool,
    stop: CancellationToken,
    done: CancellationToken,
}

impl TaskRecord {
    /// Makes the task's next or current wait fail.
    pub fn interrupt(&self) {
        self.stop.cancel();
    }

    fn finish(&mut self, outcome: Result<()>) {
        let status = match (outcome, self.warnings) {
            (Ok(()), 0) => Ok("OK".to_owned()),
            (Ok(()), count) => Ok(format!("WARNINGS: {count}")),
            (Err(error), _) => Err(error.to_string().trim_end().replace('\n', " ")),
        };
        self.log.push(status.as_ref().map_or_else(|text| format!("TASK ERROR: {text}"), |text| format!("TASK {text}")));
        self.exit_status = Some(status.unwrap_or_else(|text| text));
        self.ended = Some(now());
        self.done.cancel();
    }

    fn failure(&self) -> Option<&str> {
        self.exit_status.as_deref().filter(|status| *status != "OK" && !status.starts_with("WARNINGS: "))
    }
}

/// Every task so far, oldest first.
#[derive(Default)]
pub struct Tasks(Vec<TaskRecord>);

impl Tasks {
    /// The tasks, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &TaskRecord> {
        self.0.iter()
    }

    /// The tasks that have not ended, oldest first.
    pub fn running(&self) -> impl Iterator<Item = &TaskRecord> {
        self.iter().filter(|task| task.exit_status.is_none())
    }

    /// The task with this UPID.
    pub fn find(&self, upid: &str) -> Option<&TaskRecord> {
        self.iter().rev().find(|task| task.upid == upid)
    }
}

/// The handle that a task's body gets. Its methods lock the state, so don't call them while holding it.
#[derive(Clone)]
pub struct Task {
    /// The cluster in which the task runs.
    pub cluster: Cluster,
    /// The node on which it runs.
    pub node: String,
    index: usize,
    stop: CancellationToken,
    fault: Option<TaskFault>,
}

impl Task {
    fn record<T>(&self, action: impl FnOnce(&mut TaskRecord) -> T) -> T {
        action(&mut self.cluster.state().tasks.0[self.index])
    }

    /// Adds a line to the task's log.
    pub fn log(&self, line: impl Into<String>) {
        self.record(|task| task.log.push(line.into()));
    }

    /// Logs a warning that makes the task end with `WARNINGS: <n>`.
    pub fn warn(&self, line: &str) {
        self.log(format!("WARN: {line}"));
        self.record(|task| task.warnings += 1);
    }

    /// Takes the time set for this type of task, and fails if the task is stopped or a fault says so.
    ///
    /// Call it where the real work would be, with the locks held, and clean up if it fails. Only the first call
    /// counts; if the body makes none, it is made after the body.
    pub async fn work(&self) -> Result<()> {
        let (worked, kind) = self.record(|task| (std::mem::replace(&mut task.worked, true), task.kind.clone()));
        if worked {
            return Ok(());
        }
        self.sleep(self.cluster.with(|state| state.settings.task_duration(&kind))).await?;
        match &self.fault {
            Some(TaskFault::Fail(message)) => fail!("{message}"),
            Some(TaskFault::Warn(message)) => self.warn(message),
            Some(TaskFault::Hold(release)) => self.unless_stopped(release.cancelled()).await?,
            None => {}
        }
        Ok(())
    }

    /// Waits, or fails as soon as the task is stopped.
    pub async fn sleep(&self, duration: Duration) -> Result<()> {
        self.unless_stopped(pause(duration)).await
    }

    /// Waits for `future`, or fails as soon as the task is stopped.
    pub async fn unless_stopped<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        self.stop.run_until_cancelled(future).await.ok_or_else(|| ApiError::failed("received interrupt"))
    }
}

/// Sleeps, but spares a zero duration the timer's millisecond.
pub async fn pause(duration: Duration) {
    if !duration.is_zero() {
        tokio::time::sleep(duration).await;
    }
}

/// Starts a task of type `kind` on the call's node, and returns its UPID. `body` runs later, without the state locked.
pub fn spawn<F>(
    state: &mut State,
    call: &Call,
    kind: &str,
    id: impl ToString,
    body: impl FnOnce(Task) -> F + Send + 'static,
) -> String
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let index = state.tasks.0.len();
    let (pid, started, id, stop) = (0x1000 + index as u32, now(), id.to_string(), CancellationToken::new());
    let upid = format!("UPID:{}:{pid:08X}:{:08X}:{started:08X}:{kind}:{id}:{}:", call.node, pstart(pid), call.caller);
    state.tasks.0.push(TaskRecord {
        upid: upid.clone(),
        node: call.node.clone(),
        kind: kind.to_owned(),
        id,
        owner: call.caller.clone(),
        log: Vec::new(),
        exit_status: None,
        pid,
        started,
        ended: None,
        warnings: 0,
        worked: false,
        stop: stop.clone(),
        done: CancellationToken::new(),
    });
    let task =
        Task { cluster: call.cluster.clone(), node: call.node.clone(), index, stop, fault: call.task_fault.clone() };
    let handle = task.clone();
    let worker = tokio::spawn(async move {
        body(handle.clone()).await?;
        handle.work().await
    });
    tokio::spawn(async move {
        let outcome = worker.await.unwrap_or_else(|_| Err(ApiError::failed("unexpected status")));
        task.record(|record| record.finish(outcome));
    });
    upid
}

/// The start time of a worker process, in ticks since the node booted.
fn pstart(pid: u32) -> u32 {
    pid.wrapping_mul(16)
}

impl Cluster {
    /// Waits for a task to end, and fails with its exit status if it failed.
    pub async fn wait_for_task(&self, upid: &str) -> Result<()> {
        let done = self.with(|state| state.tasks.find(upid).map(|task| task.done.clone()));
        done.ok_or_else(|| ApiError::param("upid", "no such task"))?.cancelled().await;
        self.with(|state| state.tasks.find(upid).and_then(TaskRecord::failure).map_or(Ok(()), |why| fail!("{why}")))
    }

    /// The reply of a call with `background_delay` or `delay`: null if the task is done in time, else its UPID.
    pub async fn upid_unless_done(&self, upid: String, seconds: Option<u64>) -> Result<Option<String>> {
        let Some(seconds) = seconds else { return Ok(Some(upid)) };
        match tokio::time::timeout(Duration::from_secs(seconds), self.wait_for_task(&upid)).await {
            Ok(outcome) => outcome.map(|()| None),
            Err(_) => Ok(Some(upid)),
        }
    }
}
