//! The snapshot before an update, and the backup before a guest loses its volumes.

use std::time::UNIX_EPOCH;

use pve::guest::{GuestKind, Snapshot, SnapshotOptions};
use pve::{Deadline, Guest};
use tfplug::{Diagnostic, Diagnostics};

use super::reconcile::{Reconciler, report_task};
use crate::report::{self, OrReport};
use crate::resources::guest::lookup::census::Census;
use crate::resources::guest::planning::settings::Settings;

const PREFIX: &str = "ferrox-";
const NOTES: &str = "Taken by Ferrox before an update.";
const KEPT: usize = 3;

/// A snapshot that someone has named alike, or has given notes of their own, is theirs.
fn is_ours(snapshot: &Snapshot) -> bool {
    snapshot.name.strip_prefix(PREFIX).is_some_and(|time| time.parse::<u64>().is_ok())
        && snapshot.description.trim() == NOTES
}

/// Returns its name.
pub async fn take_snapshot(reconciler: &mut Reconciler<'_>) -> Result<String, Diagnostic> {
    let (guest, by) = (&reconciler.live.guest, Deadline::after(reconciler.settings.timeouts.configure));
    let name = format!("{PREFIX}{}", UNIX_EPOCH.elapsed().unwrap_or_default().as_millis());
    tracing::debug!("step: take the snapshot {name} of {guest}");
    let taken = guest.take_snapshot(&name, SnapshotOptions { description: Some(NOTES), with_memory: false }, by).await;
    reconciler.context.shared::<Census>().forget(guest.vmid);
    let end = taken.or_report(format!("Could not take a snapshot of {guest}, which was therefore not changed"))?;
    report_task(guest, end, reconciler.diagnostics);
    reconciler.live.reload(reconciler.hardware).await?;
    Ok(name)
}

/// After an update that took a snapshot: says how to go back if it failed, and else prunes. So failed attempts cannot
/// push out the last good state.
pub async fn close_snapshots(reconciler: &mut Reconciler<'_>, failure: Option<&mut Diagnostic>) {
    match (&reconciler.snapshot, failure) {
        (Some(name), Some(failure)) => failure.detail += &way_back(&reconciler.live.guest, name),
        (Some(_), None) => prune_snapshots(reconciler).await,
        (None, _) => {}
    }
}

async fn prune_snapshots(reconciler: &mut Reconciler<'_>) {
    let (guest, by) = (&reconciler.live.guest, Deadline::after(reconciler.settings.timeouts.configure));
    let prune = async {
        for old in
            guest.snapshots().await?.iter().rev().filter(|snapshot| is_ours(snapshot)).skip(KEPT).collect::<Vec<_>>()
        {
            guest.delete_snapshot(&old.name, by).await?;
        }
        Ok(())
    };
    if let Err(error) = prune.await {
        let failure = report::failure(format!("Could not delete an old snapshot of {guest}"), &error);
        reconciler.diagnostics.push(Diagnostic::warning(failure.summary, failure.detail));
    }
}

/// A paragraph for the error of an update.
fn way_back(Guest { kind, vmid, node, .. }: &Guest, snapshot: &str) -> String {
    let tool = if *kind == GuestKind::Vm { "qm" } else { "pct" };
    format!(
        "\n\nThe snapshot {snapshot} has the guest as it was before. To go back, run `{tool} rollback {vmid} {snapshot}` \
         on node {node}, put the configuration back, and apply. That also loses what was written to its disks since."
    )
}

/// Does nothing unless the settings name a storage. `event` completes "before".
pub async fn back_up(
    guest: &Guest,
    settings: &Settings,
    event: &str,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let Some(storage) = &settings.backup_storage else { return Ok(()) };
    tracing::debug!("step: back up {guest} to {storage}");
    let notes = format!("{{{{guestname}}}}, by Ferrox before {event}");
    let made = guest.back_up(storage, &notes, Deadline::after(settings.backup_timeout)).await;
    let backup = made.or_report(format!("Could not back up {guest}, so nothing was deleted"))?;
    let detail = format!("To have it back, make a guest with `restore {{ archive = {:?} }}`.", backup.archive);
    diagnostics.push(Diagnostic::warning(format!("{guest} was backed up before {event}"), detail));
    Ok(())
}
