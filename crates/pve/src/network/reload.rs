//! One reload, followed through the loss of connection that it may cause.

use std::time::Duration;

use crate::{Client, Deadline, Error, Outcome, Result, Task, TaskEnd, TaskFilter, Upid, path};

/// Polls do not back off: reloads that end together must be seen to, or the nodes fall out of step.
const POLL_PAUSE: Duration = Duration::from_millis(150);
/// How long a request whose reply was lost may take to show up as a task.
const TASK_DELAY: Duration = Duration::from_secs(1);
const ATTEMPTS: u32 = 3;

impl Client {
    /// Waits for the reloads that are running, whoever began them, and returns all that the node lists.
    pub(super) async fn await_earlier_reloads(&self, node: &str, deadline: Deadline) -> Result<Vec<Task>> {
        let reloads = self.reloads(node, deadline).await?;
        for running in reloads.iter().filter(|task| task.end_time.is_none()) {
            match self.follow_reload(&running.upid, deadline).await {
                Ok(_) | Err(Error::Task { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(reloads)
    }

    pub(super) async fn start_reload(&self, node: &str, earlier: &[Task], deadline: Deadline) -> Result<Upid> {
        let new_reload = || async {
            let mut upids = self.reloads(node, deadline).await?.into_iter().map(|task| task.upid);
            Ok(upids.find(|upid| earlier.iter().all(|task| task.upid != *upid)))
        };
        let mut attempts = 0;
        loop {
            attempts += 1;
            let error = match self.put(path!("nodes", node, "network"), ()).await {
                Err(error) if error.outcome() == Outcome::MayHaveHappened => error,
                result => return result,
            };
            match self.poll(Deadline::after(TASK_DELAY), "the reload to begin", new_reload).await {
                Err(absent) if absent.is_deadline() && attempts < ATTEMPTS => {}
                found => return found.map_err(|_| error),
            }
        }
    }

    pub(super) async fn follow_reload(&self, upid: &Upid, deadline: Deadline) -> Result<TaskEnd> {
        loop {
            match self.wait_task(upid, Deadline::after(Duration::ZERO)).await {
                Err(error) if error.is_deadline() && !deadline.has_passed() => tokio::time::sleep(POLL_PAUSE).await,
                result => return result,
            }
        }
    }

    /// What `ifreload` complained of in a reload that succeeded. Proxmox logs that, but does not count it as a warning.
    pub(super) async fn reload_complaints(&self, upid: &Upid) -> Vec<String> {
        // The verdict stands even if the log cannot be read.
        let log = self.task_log(upid).await.unwrap_or_default();
        let complaint = |line: &String| {
            let (_, text) = line.split_once(" : warning: ").or_else(|| line.split_once(" : error: "))?;
            Some(text.trim_end().to_owned())
        };
        log.iter().filter_map(complaint).collect()
    }

    async fn reloads(&self, node: &str, deadline: Deadline) -> Result<Vec<Task>> {
        let filter = TaskFilter { kind: Some("srvreload"), ..TaskFilter::default() };
        loop {
            match self.recent_tasks(node, filter).await {
                Ok(tasks) => return Ok(tasks.into_iter().filter(|task| task.upid.id() == "networking").collect()),
                Err(error) if error.is_transient() && !deadline.has_passed() => tokio::time::sleep(POLL_PAUSE).await,
                Err(error) => return Err(error),
            }
        }
    }
}
