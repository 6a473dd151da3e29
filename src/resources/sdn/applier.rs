//! Putting the edits in force.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use pve::{Client, Deadline, Error, Method, TaskFilter};
use serde_json::{Value as Json, json};

use crate::engine::{Hooks, Object, Target, Write, both_names};
use crate::table::kind::{Flag, Text};
use crate::table::{Attr, Spec, derived, local};

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    derived("id", &Text, "When the applier was created, in milliseconds since 1970."),
    local("on_create", &Flag, "Apply the SDN edits when the applier is created.").also_computed().or("1").replaces(),
    local("on_destroy", &Flag, "Apply the SDN edits when the applier is destroyed.").also_computed().or("1").replaces(),
];

const SPEC: Spec = Spec {
    names: both_names!("sdn_applier"),
    doc: "Applies all SDN edits. Proxmox then reloads every node's network, which also activates whatever is \
          staged there. If a node is offline or fails to reload, the apply fails and the next one tries again. Use \
          `replace_triggered_by` to run the applier again.",
    attrs: TABLE,
    import_id: None,
    privileges: "`SDN.Allocate` and `SDN.Audit` on `/sdn`. To learn of a reload that fails, `Sys.Audit` on `/nodes`.",
};

pub static APPLIER: Object = Object::settings(SPEC, "SDN configuration", "/cluster/sdn").hooks(&Applier);

struct Applier;

const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The task ends with OK whatever becomes of each node's reload, so those are looked at one by one.
async fn apply_if(target: &Target<'_>, setting: &str) -> pve::Result<()> {
    if !target.setting(setting).is_true() {
        return Ok(());
    }
    let (client, deadline) = (&target.client, Deadline::after(TIMEOUT));
    let Some(task) = client.run_named_task(Method::Put, &target.path, (), deadline).await?.task else { return Ok(()) };
    let log = client.task_log(&task).await?;
    let checks = by_node(&log).into_iter().map(|(node, lines)| async move {
        let problem = match lines.iter().any(|line| pve::tells_of_failed_node(line)) {
            true => lines.join(" "),
            false => describe(&last_reload(client, node, deadline).await.err()?),
        };
        Some(format!("\n  {node}: {problem}"))
    });
    let problems: String = join_all(checks).await.into_iter().flatten().collect();
    if problems.is_empty() {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "The configuration was applied, but these nodes have not reloaded their network:\n{problems}\n\nGuests there may \
         lack their VNet. Bring each node back or fix what its reload names, and apply again."
    )))
}

/// The nodes in the task's log, each with the lines that follow its own.
fn by_node(log: &[String]) -> Vec<(&str, Vec<&str>)> {
    let mut nodes: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in log.iter().filter(|line| !line.is_empty() && !line.starts_with("TASK ")) {
        match (line.strip_suffix(": reloading network config"), nodes.last_mut()) {
            (Some(node), _) => nodes.push((node, Vec::new())),
            (None, Some((_, lines))) => lines.push(line),
            (None, None) => {}
        }
    }
    nodes
}

/// The reloads are root's tasks. A caller without `Sys.Audit` on the node is shown none, and has nothing to go by.
async fn last_reload(client: &Client, node: &str, deadline: Deadline) -> pve::Result<()> {
    let tasks = client.recent_tasks(node, TaskFilter { kind: Some("srvreload"), ..TaskFilter::default() }).await?;
    match tasks.iter().find(|task| task.upid.id() == "networking") {
        Some(task) if task.upid.user() == "root@pam" && (task.end_time.is_none() || task.has_failed()) => {
            client.wait_task(&task.upid, deadline).await.map(drop)
        }
        _ => Ok(()),
    }
}

fn describe(error: &Error) -> String {
    match error {
        Error::Task { exit_status, log_tail, .. } => [log_tail.join(" "), exit_status.clone()].join(" "),
        other => other.to_string(),
    }
}

#[async_trait]
impl Hooks for Applier {
    async fn fetch(&self, _: &Target<'_>) -> pve::Result<Option<Json>> {
        Ok(Some(json!({})))
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        write.results.set("id", std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().to_string());
        apply_if(&write.target, "on_create").await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        apply_if(target, "on_destroy").await
    }
}
