//! The address of a guest, and the tasks that work on it.

use std::fmt;

use super::GuestKind;
use crate::{ApiPath, Client, Deadline, Finished, Method, Params, Result, Task, TaskFilter, Upid, Vmid, path};

/// The address of a guest, which may or may not be there.
#[derive(Clone, Debug)]
pub struct Guest {
    /// The connection to its cluster.
    pub client: Client,
    /// Whether it is a VM or a container.
    pub kind: GuestKind,
    /// The node on which it is expected.
    pub node: String,
    /// Its number.
    pub vmid: Vmid,
}

impl fmt::Display for Guest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.vmid)
    }
}

impl Client {
    /// The address of a guest. Nothing is sent.
    pub fn guest(&self, kind: GuestKind, node: &str, vmid: Vmid) -> Guest {
        Guest { client: self.clone(), kind, node: node.to_owned(), vmid }
    }
}

impl Guest {
    /// The same guest on another node.
    #[must_use]
    pub fn on(&self, node: &str) -> Self {
        Self { node: node.to_owned(), ..self.clone() }
    }

    /// The same guest, for the last calls after an interruption.
    #[must_use]
    pub fn uncancellable(&self) -> Self {
        Self { client: self.client.uncancellable(), ..self.clone() }
    }

    /// The guest's own path with a fixed tail, such as `status/start`.
    pub(crate) fn path(&self, tail: &'static str) -> ApiPath {
        let own = path!("nodes", self.node, self.kind.api_name(), self.vmid);
        tail.split('/').filter(|segment| !segment.is_empty()).fold(own, |path, segment| path.join(segment))
    }

    pub(super) async fn run(
        &self,
        method: Method,
        tail: &'static str,
        params: Params,
        by: Deadline,
    ) -> Result<Finished> {
        self.client.run_named_task(method, self.path(tail), params, by).await
    }

    /// Waits for the tasks that may hold the guest now, whatever their end. Tells whether there were any.
    pub async fn await_tasks(&self, deadline: Deadline) -> Result<bool> {
        let mut tasks = self.client.active_tasks(&self.node, TaskFilter::default()).await?;
        let vmid = self.vmid.to_string();
        // A backup of several guests has no id, and a console stays open for as long as someone looks at it.
        tasks.retain(|task| match task.upid.kind() {
            "vzdump" => task.upid.id().is_empty() || task.upid.id() == vmid,
            kind => task.upid.id() == vmid && !kind.ends_with("proxy"),
        });
        self.client.outwait(&tasks, deadline).await?;
        Ok(!tasks.is_empty())
    }

    /// The guest's tasks since this one, on its node and newest first. Others' are hidden without `Sys.Audit` there.
    pub async fn tasks_after(&self, earlier: &Upid) -> Result<Vec<Task>> {
        let filter = TaskFilter { vmid: Some(self.vmid.get()), since: Some(earlier.start_time()), kind: None };
        let tasks = self.client.recent_tasks(earlier.node(), filter).await?;
        Ok(tasks.into_iter().take_while(|task| task.upid != *earlier).collect())
    }

    /// The newest task that did `verb`, such as `destroy`, to a guest of this vmid on the node and did not fail.
    pub async fn latest_success(&self, verb: &str) -> Result<Option<Upid>> {
        let kind = self.kind.task_type(verb);
        let filter = TaskFilter { vmid: Some(self.vmid.get()), kind: Some(&kind), since: None };
        let tasks = self.client.recent_tasks(&self.node, filter).await?;
        Ok(tasks.into_iter().find(|task| task.end_time.is_some() && !task.has_failed()).map(|task| task.upid))
    }

    /// The newest task that destroyed a guest of this vmid on the node, or tried to.
    pub async fn latest_destroy(&self) -> Result<Option<Task>> {
        let kind = self.kind.task_type("destroy");
        let filter = TaskFilter { vmid: Some(self.vmid.get()), kind: Some(&kind), since: None };
        Ok(self.client.recent_tasks(&self.node, filter).await?.into_iter().next())
    }
}
