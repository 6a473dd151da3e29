//! The call that creates or clones a guest, made so that the guest comes to exist exactly once.

use std::time::Duration;

use pve::guest::{CloneOptions, CreateOptions, DestroyOptions, GuestKind, RestoreOptions};
use pve::{Deadline, Guest, Outcome, Refusal, TaskFilter};
use tfplug::{Diagnostic, Diagnostics};

use crate::report::{self, Arguments};
use crate::resources::guest::lifecycle::marker::{self, MARKER};
use crate::resources::guest::lifecycle::reconcile::{ATTEMPTS, report_refusal, report_task};
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::model::Hardware;
use crate::table::Keys;

/// How long to go on finding out what exists, once the time is up or the run is interrupted.
const AFTERMATH: Duration = Duration::from_secs(30);

/// The call that makes a guest.
pub struct CreateRequest<'a> {
    pub recipe: Recipe,
    /// The node on which the guest first appears.
    pub node: String,
    /// How often to try a call whose task fails.
    pub attempts: u32,
    pub deadline: Deadline,
    pub arguments: Arguments<'a>,
    /// The view that the guest is to have, by which a refused parameter is traced to its argument.
    pub wanted: Keys,
}

/// What a guest is made from. The description in its options is the marker.
#[derive(Clone)]
pub enum Recipe {
    FromNothing(CreateOptions),
    Clone { original: Guest, options: CloneOptions },
    Restore(RestoreOptions),
}

impl Recipe {
    fn original(&self) -> Option<&Guest> {
        match self {
            Self::FromNothing(_) | Self::Restore(_) => None,
            Self::Clone { original, .. } => Some(original),
        }
    }

    pub fn pool(&self) -> Option<&str> {
        match self {
            Self::FromNothing(CreateOptions { pool, .. })
            | Self::Restore(RestoreOptions { pool, .. })
            | Self::Clone { options: CloneOptions { pool, .. }, .. } => pool.as_deref(),
        }
    }

    pub fn with_description(mut self, text: &str) -> Self {
        let (Self::FromNothing(CreateOptions { description, .. })
        | Self::Restore(RestoreOptions { description, .. })
        | Self::Clone { options: CloneOptions { description, .. }, .. }) = &mut self;
        *description = Some(text.to_owned());
        self
    }

    /// As in the type of its task.
    fn verb(&self) -> &'static str {
        match self {
            Self::FromNothing(_) => "create",
            Self::Clone { .. } => "clone",
            Self::Restore(_) => "restore",
        }
    }

    /// Takes the tags out, and tells whether there were any.
    fn drop_tags(&mut self) -> bool {
        let Self::FromNothing(CreateOptions { settings, .. }) = self else { return false };
        let had_tags = settings.get("tags").is_some();
        *settings = settings.iter().filter(|(key, _)| *key != "tags").collect();
        had_tags
    }
}

pub enum CreateError {
    /// The vmid is someone else's.
    Taken(Diagnostic),
    /// Proxmox reserved the vmid and got no further, so a locked, empty guest holds it.
    LeftReservation(Diagnostic),
    /// Nothing was created.
    Failed(Diagnostic),
    /// The guest may exist.
    Unclear(Diagnostic),
}

impl CreateRequest<'_> {
    pub async fn send(
        &self,
        guest: &Guest,
        hardware: &dyn Hardware,
        marker: &str,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), CreateError> {
        let summary = format!(
            "Could not {} {guest}",
            if self.recipe.original().is_some() { "make the clone" } else { self.recipe.verb() }
        );
        let (mut attempts, mut recipe) = (1, self.recipe.clone());
        loop {
            let error = match self.send_once(guest, &recipe).await {
                Ok(end) => {
                    report_task(guest, end, diagnostics);
                    return Ok(());
                }
                Err(error) => error,
            };
            let failure = report_refusal(self.arguments, &self.wanted, &summary, &error);
            let is_taken = error.is(Refusal::AlreadyExists);
            let is_task = matches!(error, pve::Error::Task { .. });
            let is_unclear = error.outcome() == Outcome::MayHaveHappened;
            if is_taken || is_task || is_unclear || error.is(Refusal::WorkerFailed) {
                match self.find_holder(&guest.uncancellable(), hardware, is_unclear, &error).await {
                    Ok(Some(live)) if is_reservation(&live, hardware) && !is_taken => {
                        return Err(self.left_reservation(&live.guest, failure).await);
                    }
                    Ok(Some(live)) if marker::carries(&live, marker) => return Ok(()),
                    // Proxmox leaves the VM that it reserved for a restore which failed.
                    Ok(Some(live)) if matches!(recipe, Recipe::Restore(_)) && !is_taken && is_blank(&live) => {
                        let removed = live.guest.destroy(DestroyOptions::default(), Deadline::after(AFTERMATH)).await;
                        return Err(match removed {
                            Ok(_) => CreateError::Failed(failure),
                            Err(_) => self.left_reservation(&live.guest, failure).await,
                        });
                    }
                    Ok(Some(live)) => return Err(CreateError::Taken(taken(&live, hardware))),
                    Ok(None) if is_taken => return Err(CreateError::Taken(failure)),
                    Ok(None) => {}
                    Err(_) if is_taken => return Err(CreateError::Taken(failure)),
                    Err(_) if is_unclear => return Err(CreateError::Unclear(failure)),
                    Err(_) => return Err(CreateError::Failed(failure)),
                }
            }
            // Proxmox VE 9.2 checks a tag that nobody sent, where tags are restricted. An update sets ours without it.
            // So it does for a caller whose rights come from a pool, which count for tags only once the guest is in it.
            let is_of_the_guest = |path: &Option<String>| path.as_ref().is_none_or(|path| path.starts_with("/vms/"));
            let is_forbidden = matches!(&error, pve::Error::Permission { path, .. } if is_of_the_guest(path))
                && !error.is(Refusal::RestrictedTag);
            if (error.is(Refusal::PhantomTag) || error.is(Refusal::OptionsForbidden) || is_forbidden)
                && recipe.drop_tags()
            {
                continue;
            }
            // Clones of one container cannot overlap, and any clone can meet a lock.
            let is_busy =
                error.is_lock_timeout() || (guest.kind == GuestKind::Container && error.is(Refusal::LockedForDisks));
            let allowed = if is_unclear || error.is(Refusal::WorkerFailed) || error.has_lost_a_race() {
                ATTEMPTS
            } else if is_task {
                self.attempts
            } else {
                1
            };
            if error.is_cancelled() || self.deadline.has_passed() || (!is_busy && attempts >= allowed) {
                return Err(CreateError::Failed(failure));
            }
            attempts += u32::from(!is_busy);
            tokio::time::sleep(Duration::from_millis(fastrand::u64(50..400))).await;
        }
    }

    /// Adds to the failure what it has left behind.
    async fn left_reservation(&self, reservation: &Guest, mut failure: Diagnostic) -> CreateError {
        let Guest { vmid, node, .. } = reservation;
        failure.detail += &format!(
            "\n\nProxmox had reserved vmid {vmid} by then, so this failed create left {reservation} on node {node}, locked and \
             empty. {}",
            removal(reservation)
        );
        // No other vmid would help while a container's clone has left its source locked too.
        let Some(original) = self.recipe.original() else { return CreateError::LeftReservation(failure) };
        if !original.uncancellable().read_config().await.is_ok_and(|config| config.lock() == Some("disk")) {
            return CreateError::LeftReservation(failure);
        }
        let Guest { vmid, node, .. } = original;
        failure.detail += &format!(" It also left {original} locked: run `pct unlock {vmid}` on node {node}.");
        CreateError::Failed(failure)
    }

    async fn send_once(&self, guest: &Guest, recipe: &Recipe) -> pve::Result<pve::TaskEnd> {
        let upid = match recipe {
            Recipe::FromNothing(options) => guest.begin_create(options).await?,
            Recipe::Clone { original, options } => original.begin_clone(guest.vmid, options).await?,
            Recipe::Restore(options) => guest.begin_restore(options).await?,
        };
        let result = guest.client.wait_task(&upid, self.deadline).await;
        if result.as_ref().is_err_and(|error| error.is_cancelled() || error.is_deadline()) {
            // Left running, the task would make a guest that no state knows. Stopped, it cleans up after itself.
            let client = guest.client.uncancellable();
            if let Err(error) = client.stop_task(&upid).await {
                tracing::warn!(%error, "could not stop the task");
            }
            drop(client.wait_task(&upid, Deadline::after(AFTERMATH)).await);
        }
        result
    }

    /// What holds the vmid, once no task of ours can still be making it.
    async fn find_holder(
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
            let has_said_all = matches!(error, pve::Error::Task { .. })
                && !found.as_ref().is_some_and(|live| is_reservation(live, hardware));
            if has_said_all || !found.as_ref().is_some_and(is_unfinished) {
                return Ok(found);
            }
        }
        let is_late = error.is_cancelled() || self.deadline.has_passed();
        let deadline = if is_late { Deadline::after(AFTERMATH) } else { self.deadline };
        let task_node = self.recipe.original().map_or(&self.node, |original| &original.node);
        let kind = guest.kind.task_type(self.recipe.verb());
        let filter = TaskFilter { kind: Some(&kind), ..TaskFilter::default() };
        let unsure = |error| report::failure(format!("Could not find out whether {guest} was created"), &error);
        for task in guest.client.active_tasks(task_node, filter).await.map_err(unsure)? {
            match guest.client.wait_task(&task.upid, deadline).await {
                Ok(_) | Err(pve::Error::Task { .. }) => {}
                Err(error) => return Err(unsure(error)),
            }
        }
        Live::find(guest, hardware).await
    }
}

/// Whether a guest is no more than the reservation of its vmid.
fn is_reservation(live: &Live, hardware: &dyn Hardware) -> bool {
    matches!(live.view.get("lock"), Some("create" | "clone")) && hardware.volumes(&live.view).is_empty()
}

fn is_blank(live: &Live) -> bool {
    live.config.iter().all(|(key, _)| key == "digest")
}

fn removal(Guest { kind, vmid, .. }: &Guest) -> String {
    let tool = if *kind == GuestKind::Vm { "qm" } else { "pct" };
    format!("To remove it, run `{tool} unlock {vmid} && {tool} destroy {vmid}` on that node.")
}

fn taken(live: &Live, hardware: &dyn Hardware) -> Diagnostic {
    let Guest { kind, node, vmid, .. } = &live.guest;
    if is_reservation(live, hardware) {
        let detail = format!(
            "{kind} {vmid} on node {node} is locked and empty. Unless someone is creating it now, a create that failed \
             left it. {}",
            removal(&live.guest)
        );
        return Diagnostic::error(format!("vmid {vmid} is taken"), detail);
    }
    let name = live.view.get("name").or(live.view.get("hostname")).map(|name| format!(" ({name})")).unwrap_or_default();
    let history =
        if marker::carries(live, MARKER) { "An earlier run was killed while it created" } else { "It belongs to" };
    Diagnostic::error(
        format!("vmid {vmid} is taken"),
        format!(
            "{history} {kind} {vmid}{name} on node {node}, which was left alone. To manage it, import \
             \"{node}/{vmid}\". Otherwise delete it, or choose another vmid."
        ),
    )
}
