//! Following the tasks in which Proxmox does its slow work.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use crate::client::backoff;
use crate::wait::LONGEST_PAUSE;
use crate::{ApiPath, Client, Deadline, Error, Method, Params, Result, Upid, lenient, path};

const LOG_TAIL_LINES: usize = 12;
/// Most logs are shorter, and so take one request.
const LOG_PAGE_LINES: u64 = 500;
/// How long the log of a VM's destroy is watched in place of its status, which alone tells of a task that was killed.
const LOG_WATCH: Duration = Duration::from_secs(3);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);

/// How long the last task of each type took, so that the next one is seldom asked after before it can have ended.
#[derive(Default)]
pub(crate) struct Times(Mutex<HashMap<String, Duration>>);

impl Times {
    /// A little less than last time, or the estimate could never fall.
    fn expected(&self, kind: &str) -> Duration {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner).get(kind).copied();
        known.unwrap_or_default().mul_f32(0.96)
    }

    fn note(&self, kind: &str, time: Duration) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(kind.to_owned(), time);
    }
}

/// How a task that succeeded ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaskEnd {
    /// The warnings in its log.
    pub warnings: Vec<String>,
    /// The task only filed a request with the HA manager, which has yet to act.
    pub is_ha_request: bool,
}

/// A call that has succeeded, with its task.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Finished {
    /// How the task ended.
    pub end: TaskEnd,
    /// The task, unless the call did its work without one.
    pub task: Option<Upid>,
    /// The task's log, if following it took a read of that.
    pub log: Option<Vec<String>>,
}

/// An entry of a node's task list.
#[derive(Clone, Debug, Deserialize)]
pub struct Task {
    /// Its id.
    pub upid: Upid,
    /// The exit status, once there is one.
    #[serde(default)]
    pub status: Option<String>,
    /// When it ended, in seconds since 1970. `None` while it runs.
    #[serde(default, rename = "endtime", deserialize_with = "lenient::optional")]
    pub end_time: Option<u64>,
}

impl Task {
    /// Whether it has ended with an error.
    pub fn has_failed(&self) -> bool {
        let is_failure = |status: &str| status != "OK" && !status.starts_with("WARNINGS: ");
        self.end_time.is_some() && self.status.as_deref().is_some_and(is_failure)
    }
}

/// Which tasks to list. The default is all.
#[derive(Clone, Copy, Debug, Default)]
pub struct TaskFilter<'a> {
    /// For a clone, this is the source.
    pub vmid: Option<u32>,
    /// Such as `qmclone`.
    pub kind: Option<&'a str>,
    /// The earliest start, in seconds since 1970 by the node's clock.
    pub since: Option<u64>,
}

#[derive(Deserialize)]
struct Status {
    status: String,
    exitstatus: Option<String>,
}

#[derive(Deserialize)]
struct LogLine {
    #[serde(default, deserialize_with = "lenient::text")]
    t: String,
}

/// What a task's last look showed.
struct Ending {
    exit_status: String,
    log: Option<Vec<String>>,
}

impl Ending {
    /// A task's last act is to log its exit status.
    fn in_log(lines: Vec<LogLine>) -> Option<Self> {
        let verdict = lines.last()?.t.strip_prefix("TASK ").filter(|_| (lines.len() as u64) < LOG_PAGE_LINES)?;
        let success = || (verdict == "OK" || verdict.starts_with("WARNINGS: ")).then_some(verdict);
        let exit_status = verdict.strip_prefix("ERROR: ").or_else(success)?.to_owned();
        Some(Self { exit_status, log: Some(lines.into_iter().map(|line| line.t).collect()) })
    }
}

impl Client {
    /// Sends a call and waits for its task, if it starts one. Lock time-outs are retried until the deadline, and a race
    /// with someone else's deletion a few times.
    pub async fn run_task(
        &self,
        method: Method,
        path: impl Into<ApiPath>,
        params: impl Into<Params>,
        deadline: Deadline,
    ) -> Result<TaskEnd> {
        Ok(self.run_named_task(method, path, params, deadline).await?.end)
    }

    /// The same, and names the task, for a caller who needs more than its result.
    pub async fn run_named_task(
        &self,
        method: Method,
        path: impl Into<ApiPath>,
        params: impl Into<Params>,
        deadline: Deadline,
    ) -> Result<Finished> {
        let (path, params) = (path.into(), params.into());
        let may_pass = |error: &Error, failures| error.is_lock_timeout() || (error.has_lost_a_race() && failures < 5);
        let mut failures = 0;
        loop {
            match self.run_task_once(method, &path, &params, deadline).await {
                Err(error) if may_pass(&error, failures) && !deadline.has_passed() => {
                    failures += 1;
                    tracing::debug!(%error, failures, "running the task again");
                    self.before_sending(tokio::time::sleep(backoff(failures).min(deadline.remaining()))).await?;
                }
                result => return result,
            }
        }
    }

    async fn run_task_once(
        &self,
        method: Method,
        path: &ApiPath,
        params: &Params,
        deadline: Deadline,
    ) -> Result<Finished> {
        let reply = self.call::<Value>(method, path, params).await?;
        let Some(upid) = reply.data.as_str().filter(|text| text.starts_with("UPID:")) else {
            return Ok(Finished::default());
        };
        let upid = Upid::parse(upid)
            .map_err(|error| Error::BadReply { call: format!("{method} {path}"), cause: error.to_string() })?;
        self.finished(&upid, deadline).await
    }

    /// Follows a task through lost connections. The task itself goes on after a deadline or a cancellation.
    pub fn wait_task<'a>(&'a self, upid: &'a Upid, deadline: Deadline) -> BoxFuture<'a, Result<TaskEnd>> {
        Box::pin(async move { Ok(self.finished(upid, deadline).await?.end) })
    }

    fn finished<'a>(&'a self, upid: &'a Upid, deadline: Deadline) -> BoxFuture<'a, Result<Finished>> {
        Box::pin(async move { self.with_grace(self.uncancellable().follow(upid, deadline)).await? })
    }

    async fn follow(&self, upid: &Upid, deadline: Deadline) -> Result<Finished> {
        let Ending { exit_status, log } = self.ending(upid, deadline).await?;
        let is_ha_request = upid.kind().starts_with("ha");
        let finished =
            |warnings, log| Finished { end: TaskEnd { warnings, is_ha_request }, task: Some(upid.clone()), log };
        if exit_status == "OK" {
            return Ok(finished(Vec::new(), log));
        }
        // The verdict stands even if the log cannot be read.
        let log = if log.is_some() { log } else { self.task_log(upid).await.ok() };
        if exit_status.starts_with("WARNINGS: ") {
            let mut warnings: Vec<_> =
                log.iter().flatten().filter_map(|line| line.strip_prefix("WARN: ")).map(str::to_owned).collect();
            if warnings.is_empty() {
                warnings.push(format!("task {upid} ended with {exit_status}"));
            }
            return Ok(finished(warnings, log));
        }
        let mut log = log.unwrap_or_default();
        log.retain(|line| !line.starts_with("TASK ERROR: ") && line != "no content");
        let log_tail = log.split_off(log.len().saturating_sub(LOG_TAIL_LINES));
        Err(Error::Task { upid: upid.clone(), exit_status, log_tail })
    }

    async fn look(&self, upid: &Upid, waited: Duration) -> Result<Option<Ending>> {
        let path = |tail: &str| path!("nodes", upid.node(), "tasks", upid, tail);
        // Only the log tells of disks that a destroy could not free, so it would be read in any case.
        if upid.kind() == "qmdestroy"
            && waited < LOG_WATCH
            && let Ok(lines) = self.get_once(path("log"), Params::new().with("limit", LOG_PAGE_LINES)).await
        {
            return Ok(Ending::in_log(lines));
        }
        let Status { status, exitstatus } = self.get_once(path("status"), ()).await?;
        Ok(exitstatus.filter(|_| status == "stopped").map(|exit_status| Ending { exit_status, log: None }))
    }

    async fn ending(&self, upid: &Upid, deadline: Deadline) -> Result<Ending> {
        let last_fault = Mutex::new(None);
        let (started, times) = (Instant::now(), &self.shared.task_times);
        let due = Deadline::after(times.expected(upid.kind())).min(deadline);
        let probe = || async {
            let waited = started.elapsed();
            let (ending, fault) = match self.look(upid, waited).await {
                Ok(ending) => (ending, None),
                Err(error) if error.is_transient() || error.status() == Some(500) => (None, Some(error)),
                Err(error) => return Err(Error::TaskLost { upid: upid.clone(), cause: Box::new(error) }),
            };
            *last_fault.lock().unwrap_or_else(PoisonError::into_inner) = fault;
            if ending.is_some() {
                times.note(upid.kind(), waited);
            }
            Ok(ending)
        };
        let what = format!("task {upid}, which may still be running");
        let wait = async {
            // This task may be much shorter than the last.
            while due.remaining() > LONGEST_PAUSE {
                tokio::time::sleep(LONGEST_PAUSE).await;
                if let Some(ending) = probe().await? {
                    return Ok(ending);
                }
            }
            tokio::time::sleep(due.remaining()).await;
            self.poll(deadline, &what, probe).await
        };
        let result = tokio::select! {
            result = wait => result,
            never = self.report_progress(upid) => match never {},
        };
        match (result, last_fault.into_inner().unwrap_or_else(PoisonError::into_inner)) {
            (Err(Error::Deadline { what }), Some(fault)) => {
                Err(Error::Deadline { what: format!("{what} (its status could not be read: {fault})") })
            }
            (result, _) => result,
        }
    }

    /// Tells the log and the listener what a task has last said. Nothing is read while nobody would hear it.
    async fn report_progress(&self, upid: &Upid) -> std::convert::Infallible {
        let (path, started, mut read) = (path!("nodes", upid.node(), "tasks", upid, "log"), Instant::now(), 0);
        while self.on_progress.is_some() || tracing::enabled!(tracing::Level::DEBUG) {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            let page = Params::new().with("start", read).with("limit", LOG_PAGE_LINES);
            let mut lines: Vec<LogLine> = self.get_once(&path, page).await.unwrap_or_default();
            lines.retain(|line| line.t != "no content");
            read += lines.len();
            let news = lines.last().map(|line| format!(": {}", crate::without_url_secrets(&line.t)));
            let progress = format!(
                "Task {} has run for {} s{}",
                upid.kind(),
                started.elapsed().as_secs(),
                news.unwrap_or_default()
            );
            tracing::debug!(id = upid.id(), "{progress}");
            self.on_progress.iter().for_each(|listener| listener(progress.clone()));
        }
        std::future::pending().await
    }

    /// Asks a task to stop, and does not wait for that. Proxmox kills it after five seconds.
    pub async fn stop_task(&self, upid: &Upid) -> Result<()> {
        self.delete::<Value>(path!("nodes", upid.node(), "tasks", upid), ()).await.map(drop)
    }

    /// A task's log. Of a long one, the first and the last 500 lines.
    pub async fn task_log(&self, upid: &Upid) -> Result<Vec<String>> {
        let path = path!("nodes", upid.node(), "tasks", upid, "log");
        let page = |start: u64| {
            self.call::<Vec<LogLine>>(
                Method::Get,
                &path,
                Params::new().with("start", start).with("limit", LOG_PAGE_LINES),
            )
        };
        let first = page(0).await?;
        let total = first.siblings.get("total").and_then(lenient::as_u64).unwrap_or(0);
        let mut lines = first.data;
        if total > LOG_PAGE_LINES {
            lines.extend(page((total - LOG_PAGE_LINES).max(LOG_PAGE_LINES)).await?.data);
        }
        Ok(lines.into_iter().map(|line| line.t).collect())
    }

    /// Waits until these tasks have ended, however they do.
    pub(crate) async fn outwait(&self, tasks: &[Task], deadline: Deadline) -> Result<()> {
        for task in tasks {
            match self.wait_task(&task.upid, deadline).await {
                Err(error) if error.is_cancelled() || error.is_deadline() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// The tasks that are running on a node.
    pub async fn active_tasks(&self, node: &str, filter: TaskFilter<'_>) -> Result<Vec<Task>> {
        let mut tasks = self.list_tasks(node, "active", filter).await?;
        // Proxmox's list of active tasks also holds those that have just ended.
        tasks.retain(|task| task.end_time.is_none());
        Ok(tasks)
    }

    /// Running and finished tasks, newest first: where to look for a call whose reply was lost.
    pub async fn recent_tasks(&self, node: &str, filter: TaskFilter<'_>) -> Result<Vec<Task>> {
        self.list_tasks(node, "all", filter).await
    }

    async fn list_tasks(&self, node: &str, source: &str, filter: TaskFilter<'_>) -> Result<Vec<Task>> {
        let params = Params::new()
            .with("source", source)
            .with("limit", 200)
            .with_opt("vmid", filter.vmid)
            .with_opt("typefilter", filter.kind)
            .with_opt("since", filter.since);
        let mut tasks: Vec<Task> = self.get(path!("nodes", node, "tasks"), params).await?;
        tasks.sort_by_key(|task| std::cmp::Reverse(task.upid.start_time()));
        Ok(tasks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CancellationToken, Config, Credentials, Outcome};

    #[tokio::test]
    async fn nothing_is_sent_after_cancellation() {
        let config = Config::new("https://127.0.0.1:1", Credentials::Token("a@pve!b=c".into()));
        let client = Client::new(config, CancellationToken::new()).unwrap();
        client.cancellation().cancel();
        let start = async move {
            let deadline = Deadline::after(Duration::from_secs(60));
            client.run_task(Method::Post, path!("nodes", "pve1", "qemu"), Params::new(), deadline).await
        };
        let error = tokio::spawn(start).await.unwrap().unwrap_err();
        assert!(matches!(error, Error::Cancelled { outcome: Outcome::NeverSent }), "{error:?}");
    }
}
