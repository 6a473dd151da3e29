//! Bringing a guest into being exactly once.
//!
//! The call that creates or clones it carries a marker with a nonce as the description. Whatever becomes of the reply,
//! a look at the vmid then tells our guest from the winner of a race, and one left by a run that was killed.

use std::time::Duration;

use pve::guest::{Guest, GuestKind};
use pve::{ApiPath, Deadline, Outcome, Params, TaskFilter, Upid, path};
use tfplug::{Diagnostic, Diagnostics};

use super::live::Live;
use super::model::Hardware;
use super::reconcile::{ATTEMPTS, report_task};
use crate::provider::Context;
use crate::report;

const MARKER: &str = "Ferrox is creating this guest. If this text stays, the run was killed.";
/// The note that holds the marker of a guest that may or may not have been created.
pub const UNCONFIRMED_NOTE: &str = "unconfirmed";
/// How long to go on finding out what exists, once the time is up or the run is interrupted.
const AFTERMATH: Duration = Duration::from_secs(30);

pub fn new_marker() -> String {
    format!("{MARKER} [{:016x}]", fastrand::u64(..))
}

pub fn carries(live: &Live, marker: &str) -> bool {
    live.view.get("description").is_some_and(|description| description.contains(marker))
}

/// The call that makes a guest.
pub struct Birth {
    pub path: ApiPath,
    /// Without the vmid and the description.
    pub params: Params,
    /// The node that runs the task.
    pub task_node: String,
    /// What a clone is a copy of.
    pub original: Option<Guest>,
    pub attempts: u32,
    pub deadline: Deadline,
}

pub enum Miscarriage {
    /// The vmid is someone else's.
    Taken(Diagnostic),
    /// Proxmox reserved the vmid and got no further, so a locked, empty guest holds it.
    Stillborn(Diagnostic),
    /// Nothing was created.
    Failed(Diagnostic),
    /// The guest may exist.
    Unclear(Diagnostic),
}

impl Birth {
    pub async fn deliver(
        &self,
        guest: &Guest,
        hardware: &dyn Hardware,
        marker: &str,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Miscarriage> {
        let summary =
            format!("Could not {} {guest}", if self.original.is_some() { "make the clone" } else { "create" });
        let (mut attempts, mut params) = (1, self.params.clone());
        loop {
            let error = match self.send(guest, &params, marker).await {
                Ok(end) => {
                    report_task(guest, end, diagnostics);
                    return Ok(());
                }
                Err(error) => error,
            };
            let failure = report::failure(&summary, &error);
            let is_taken = ["already exists", "File exists"].iter().any(|text| error.says(text));
            let is_task = matches!(error, pve::Error::Task { .. });
            let is_unclear = error.outcome() == Outcome::MayHaveHappened;
            if is_taken || is_task || is_unclear || error.is_worker_failure() {
                match self.look(&guest.uncancellable(), hardware, is_unclear, &error).await {
                    Ok(Some(live)) if is_husk(&live, hardware) && !is_taken => {
                        return Err(self.stillborn(&live.guest, failure).await);
                    }
                    Ok(Some(live)) if carries(&live, marker) => return Ok(()),
                    Ok(Some(live)) => return Err(Miscarriage::Taken(taken(&live, hardware))),
                    Ok(None) if is_taken => return Err(Miscarriage::Taken(failure)),
                    Ok(None) => {}
                    Err(_) if is_taken => return Err(Miscarriage::Taken(failure)),
                    Err(_) if is_unclear => return Err(Miscarriage::Unclear(failure)),
                    Err(_) => return Err(Miscarriage::Failed(failure)),
                }
            }
            // Proxmox VE 9.2 checks a tag that nobody sent, where tags are restricted. An update sets ours without it.
            if error.says("for modifying tag 'HASH(") && params.get("tags").is_some() {
                params = params.iter().filter(|(key, _)| *key != "tags").collect();
                continue;
            }
            // Clones of one container cannot overlap, and any clone can meet a lock.
            let is_busy =
                error.is_lock_timeout() || (guest.kind == GuestKind::Container && error.says("is locked (disk)"));
            let allowed = if is_unclear || error.is_worker_failure() || error.has_lost_a_race() {
                ATTEMPTS
            } else if is_task {
                self.attempts
            } else {
                1
            };
            if error.is_cancelled() || self.deadline.has_passed() || (!is_busy && attempts >= allowed) {
                return Err(Miscarriage::Failed(failure));
            }
            attempts += u32::from(!is_busy);
            tokio::time::sleep(Duration::from_millis(fastrand::u64(50..400))).await;
        }
    }

    /// Adds to the failure what it has left behind.
    async fn stillborn(&self, husk: &Guest, mut failure: Diagnostic) -> Miscarriage {
        let Guest { vmid, node, .. } = husk;
        failure.detail += &format!(
            "\n\nProxmox had reserved vmid {vmid} by then, so this failed create left {husk} on node {node}, locked and \
             empty. {}",
            removal(husk)
        );
        // No other vmid would help while a container's clone has left its source locked too.
        let Some(original) = &self.original else { return Miscarriage::Stillborn(failure) };
        if !original.uncancellable().config().await.is_ok_and(|config| config["lock"] == "disk") {
            return Miscarriage::Stillborn(failure);
        }
        let Guest { vmid, node, .. } = original;
        failure.detail += &format!(" It also left {original} locked: run `pct unlock {vmid}` on node {node}.");
        Miscarriage::Failed(failure)
    }

    async fn send(&self, guest: &Guest, params: &Params, marker: &str) -> pve::Result<pve::TaskEnd> {
        let params = params.clone().with(if self.original.is_some() { "newid" } else { "vmid" }, guest.vmid);
        let upid: Upid = guest.client.post(&self.path, params.with("description", marker)).await?;
        let result = guest.client.wait_task(&upid, self.deadline).await;
        if result.as_ref().is_err_and(|error| error.is_cancelled() || error.is_deadline()) {
            // Left running, the task would make a guest that no state knows. Stopped, it cleans up after itself.
            let (client, task) = (guest.client.uncancellable(), path!("nodes", upid.node(), "tasks", upid));
            if let Err(error) = client.delete::<serde_json::Value>(task, ()).await {
                tracing::warn!(%error, "could not stop the task");
            }
            drop(client.wait_task(&upid, Deadline::after(AFTERMATH)).await);
        }
        result
    }

    /// What holds the vmid, once no task of ours can still be making it.
    async fn look(
        &self,
        guest: &Guest,
        hardware: &dyn Hardware,
        is_unclear: bool,
        error: &pve::Error,
    ) -> Result<Option<Live>, Diagnostic> {
        let is_unfinished = |live: &Live| live.view.get("lock").is_some();
        if !is_unclear {
            let found = Live::find(guest, hardware).await?;
            // A lock may be that of a task which is still at work: someone else's, or an earlier attempt's.
            let has_said_all =
                matches!(error, pve::Error::Task { .. }) && !found.as_ref().is_some_and(|live| is_husk(live, hardware));
            if has_said_all || !found.as_ref().is_some_and(is_unfinished) {
                return Ok(found);
            }
        }
        let is_late = error.is_cancelled() || self.deadline.has_passed();
        let deadline = if is_late { Deadline::after(AFTERMATH) } else { self.deadline };
        let kind = guest.kind.task_type(if self.original.is_some() { "clone" } else { "create" });
        let filter = TaskFilter { kind: Some(&kind), ..TaskFilter::default() };
        let unsure = |error| report::failure(format!("Could not find out whether {guest} was created"), &error);
        for task in guest.client.active_tasks(&self.task_node, filter).await.map_err(unsure)? {
            match guest.client.wait_task(&task.upid, deadline).await {
                Ok(_) | Err(pve::Error::Task { .. }) => {}
                Err(error) => return Err(unsure(error)),
            }
        }
        Live::find(guest, hardware).await
    }
}

/// Whether a guest is no more than the reservation of its vmid.
fn is_husk(live: &Live, hardware: &dyn Hardware) -> bool {
    matches!(live.view.get("lock"), Some("create" | "clone")) && hardware.volumes(&live.view).is_empty()
}

fn removal(Guest { kind, vmid, .. }: &Guest) -> String {
    let tool = if *kind == GuestKind::Vm { "qm" } else { "pct" };
    format!("To remove it, run `{tool} unlock {vmid} && {tool} destroy {vmid}` on that node.")
}

fn taken(live: &Live, hardware: &dyn Hardware) -> Diagnostic {
    let Guest { kind, node, vmid, .. } = &live.guest;
    if is_husk(live, hardware) {
        let detail = format!(
            "{kind} {vmid} on node {node} is locked and empty. Unless someone is creating it now, a create that failed \
             left it. {}",
            removal(&live.guest)
        );
        return Diagnostic::error(format!("vmid {vmid} is taken"), detail);
    }
    let name = live.view.get("name").or(live.view.get("hostname")).map(|name| format!(" ({name})")).unwrap_or_default();
    let history = if carries(live, MARKER) { "An earlier run was killed while it created" } else { "It belongs to" };
    Diagnostic::error(
        format!("vmid {vmid} is taken"),
        format!(
            "{history} {kind} {vmid}{name} on node {node}, which was left alone. To manage it, import \
             \"{node}/{vmid}\". Otherwise delete it, or choose another vmid."
        ),
    )
}

/// Warns of the guests of this name that a killed run left on a node. Only a config shows the marker.
pub async fn warn_of_leftovers(context: &Context, guest: &Guest, name: Option<&str>, diagnostics: &mut Diagnostics) {
    const MOST_READ: usize = 50;
    let Ok(listed) = context.guests.directory.on_node(&guest.client, &guest.node, guest.kind).await else { return };
    let is_nameless =
        |other: &str| other.is_empty() || ["VM ", "CT", "Copy-of-"].iter().any(|start| other.starts_with(start));
    let is_suspect = |other: &str| name.map_or(is_nameless(other), |name| name == other);
    let claims = &context.guests.vmids;
    let suspects = listed.values().rev().filter(|other| is_suspect(&other.name) && !claims.has(other.vmid));
    for vmid in suspects.map(|other| other.vmid).take(MOST_READ) {
        // Claiming it makes this the only look at it.
        claims.claim(vmid);
        let Guest { kind, node, .. } = guest;
        let config = Guest { vmid, ..guest.clone() }.config().await.unwrap_or_default();
        if config.get("description").and_then(|text| text.as_str()).is_some_and(|text| text.contains(MARKER)) {
            diagnostics.push(Diagnostic::warning(
                format!("{kind} {vmid} was left unfinished"),
                format!(
                    "Unless another run is creating it now, an earlier one was killed while it did, and this one \
                     makes a second {kind}. Delete {kind} {vmid}, or import \"{node}/{vmid}\" to keep it."
                ),
            ));
        }
    }
}
