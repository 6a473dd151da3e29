//! The disks that a destroy could not free.
//!
//! Proxmox deletes a VM all the same, and before 9.2 ends the task with OK. A container's destroy fails instead.

use pve::{Guest, TaskEnd, UnfreedDisk, Upid};
use tfplug::{Diagnostic, Diagnostics};

/// Reports what the log of a destroy names, and takes that out of the task's own warnings. `log` saves reading it again.
pub async fn report_logged(
    guest: &Guest,
    task: &Upid,
    log: Option<Vec<String>>,
    end: &mut TaskEnd,
    diagnostics: &mut Diagnostics,
) {
    let log = match log {
        Some(log) => Ok(log),
        None => guest.client.task_log(task).await,
    };
    match log {
        Ok(log) => {
            end.warnings.retain(|line| UnfreedDisk::in_line(line).is_none());
            let disks = Vec::from_iter(log.iter().filter_map(|line| UnfreedDisk::in_line(line)));
            report(guest, disks.iter().map(|disk| (&*disk.volume, &*disk.cause)), diagnostics);
        }
        Err(error) => {
            let detail =
                format!("The log of its task could not be read: {error}. `pvesm list` shows a storage's disks.");
            diagnostics
                .push(Diagnostic::warning(format!("Could not check that the disks of {guest} are gone"), detail));
        }
    }
}

/// The same for a destroy whose reply was lost.
pub async fn report_latest(guest: &Guest, diagnostics: &mut Diagnostics) {
    if let Ok(Some(task)) = guest.latest_destroy().await {
        report_logged(guest, &task.upid, None, &mut TaskEnd::default(), diagnostics).await;
    }
}

/// Takes each volume with the reason why it stayed.
pub fn report<'a>(guest: &Guest, volumes: impl Iterator<Item = (&'a str, &'a str)>, diagnostics: &mut Diagnostics) {
    let lines: String = volumes.map(|(volume, cause)| format!("\n  pvesm free {volume}  # {}", cause.trim())).collect();
    if !lines.is_empty() {
        let detail = format!("Proxmox could not free them. To do so, run this on node {}:\n{lines}", guest.node);
        diagnostics.push(Diagnostic::warning(format!("{guest} is destroyed, but has left disks behind"), detail));
    }
}
