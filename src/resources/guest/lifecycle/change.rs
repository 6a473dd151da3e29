//! Carrying out an update's edits, with the snapshot before them and the restart after them.

use pve::Deadline;
use pve::guest::GuestKind;
use tfplug::Diagnostic;

use super::reconcile::Reconciler;
use super::safeguards;
use crate::report::OrReport;
use crate::resources::guest::planning::intent::{Intent, restart};

/// Tells whether the guest was booted.
pub async fn carry_out(reconciler: &mut Reconciler<'_>, intent: &Intent) -> Result<bool, Diagnostic> {
    super::reattach::take_back_removals(reconciler, &intent.edits).await?;
    if !intent.takes_a_snapshot(reconciler.settings) {
        return edit_and_restart(reconciler, intent).await;
    }
    reconciler.check(&intent.edits).await?;
    reconciler.snapshot = Some(safeguards::take_snapshot(reconciler).await?);
    edit_and_restart(reconciler, intent).await
}

async fn edit_and_restart(reconciler: &mut Reconciler<'_>, intent: &Intent) -> Result<bool, Diagnostic> {
    let should_run = intent.ends_running.unwrap_or(reconciler.live.is_running);
    if reconciler.live.is_running && !should_run {
        reconciler.check_before_stopping(&intent.edits).await?;
        reconciler.shut_down(reconciler.settings.timeouts.shutdown).await?;
        reconciler.live.reload(reconciler.hardware).await?;
    }
    reconciler.reconcile(&intent.edits).await?;
    reconciler.follow_ha().await?;
    if !reconciler.live.is_running {
        if should_run {
            reconciler.start().await?;
        }
        return Ok(should_run);
    }
    if intent.restart_causes.is_empty() && !reconciler.has_kept_a_device {
        return Ok(false);
    }
    let waiting = match waiting_keys(reconciler).await {
        // The HA manager may have begun to move the guest.
        Err(_) if reconciler.live.is_ha_managed() => {
            reconciler.follow_ha().await?;
            waiting_keys(reconciler).await?
        }
        waiting => waiting?,
    };
    if waiting.is_empty() {
        return Ok(false);
    }
    let may_restart = intent.may_restart() && reconciler.may_restart();
    if may_restart {
        reconciler.restart().await?;
        refuse_if_still_pending(reconciler).await?;
    } else {
        let detail = format!("Proxmox holds the change to {} until the guest is next started.", waiting.join(", "));
        reconciler.diagnostics.push(Diagnostic::warning(format!("{} needs a restart", reconciler.live.guest), detail));
    }
    Ok(may_restart)
}

/// A change that fails at the start stays pending, and the config would go on showing it as if it were in force.
async fn refuse_if_still_pending(reconciler: &mut Reconciler<'_>) -> Result<(), Diagnostic> {
    reconciler.follow_ha().await?;
    reconciler.live.reload(reconciler.hardware).await?;
    let guest = &reconciler.live.guest;
    let mut pending = guest.pending_keys().await.or_report(format!("Could not read the pending changes of {guest}"))?;
    pending.retain(|key| reconciler.sent_keys.contains(key));
    if pending.is_empty() {
        return Ok(());
    }
    let detail = "It was restarted, and Proxmox still holds the change as pending. The log of its last start says why.";
    Err(Diagnostic::error(format!("{guest} has not taken the change to {}", pending.join(", ")), detail))
}

/// The keys that this apply sent and that the running guest has not taken.
async fn waiting_keys(reconciler: &Reconciler<'_>) -> Result<Vec<String>, Diagnostic> {
    let guest = &reconciler.live.guest;
    let (mut waiting, others): (Vec<_>, Vec<_>) = reconciler
        .sent_keys
        .iter()
        .cloned()
        .partition(|key| restart::is_read_at_boot(reconciler.model, &reconciler.live.view, key));
    if !waiting.is_empty() && guest.kind == GuestKind::Vm {
        // Without this, a reboot from inside the guest would find the old data.
        let rebuilt = guest.rebuild_cloud_init(Deadline::after(reconciler.settings.timeouts.configure));
        rebuilt.await.or_report(format!("Could not rebuild the cloud-init drive of {guest}"))?;
    }
    if !others.is_empty() {
        let pending = guest.pending_keys().await.or_report(format!("Could not read the pending changes of {guest}"))?;
        waiting.extend(others.into_iter().filter(|key| pending.contains(key)));
    }
    Ok(waiting)
}
