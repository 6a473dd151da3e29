//! Lasting disks that are to be deleted once their guest has given them up.
//!
//! The CLI deletes a resource before it updates those that referred to it, and skips the update if the delete fails.
//! So the disk's delete leaves the volume to the guest's update, which alone may detach it.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use pve::{Client, Deadline, PerKey, Vmid, VolumeId};
use tfplug::{Diagnostic, Diagnostics};

use super::volumes::{self, Question};
use crate::context::Context;
use crate::report;

pub const DELETE_TIMEOUT: Duration = Duration::from_secs(1800);
/// How long the plan of a disk waits for that of a guest, which the CLI makes at about the same time or only afterwards.
const PATIENCE: Duration = Duration::from_secs(3);

/// What a guest's plan gives up.
pub enum Detachment {
    /// The guest goes itself.
    All,
    /// `None` stands for a volume that is not known yet.
    Of(Vec<Option<String>>),
}

#[derive(Default)]
pub struct PlannedDetachments(PerKey<Vmid, OnceLock<Detachment>>);

impl PlannedDetachments {
    pub fn note(&self, vmid: Vmid, detachment: Detachment) {
        self.0.get(vmid).get_or_init(|| detachment);
    }

    /// Whether the guest's plan gives the volume up. `None` if this run has not planned the guest so far.
    pub async fn includes(&self, client: &Client, vmid: Vmid, volume: &VolumeId) -> Option<bool> {
        let (planned, volume) = (self.0.get(vmid), volume.to_string());
        let includes = |detachment: &Detachment| match detachment {
            Detachment::All => true,
            Detachment::Of(volumes) => volumes.iter().any(|other| other.as_ref().is_none_or(|other| *other == volume)),
        };
        client.poll(Deadline::after(PATIENCE), "a plan", || async { Ok(planned.get().map(includes)) }).await.ok()
    }
}

/// By guest, each volume with its node.
#[derive(Default)]
pub struct DeferredDeletes(PerKey<Vmid, Mutex<Vec<(String, VolumeId)>>>);

impl DeferredDeletes {
    pub fn add(&self, user: Vmid, node: &str, volume: &VolumeId) {
        self.0.get(user).lock().unwrap_or_else(PoisonError::into_inner).push((node.to_owned(), volume.clone()));
    }
}

/// Deletes the disks that have waited for this guest, unless some guest still has them.
pub async fn finish_deletes(context: &Context, client: &Client, vmid: Vmid, diagnostics: &mut Diagnostics) {
    let waiting = std::mem::take(
        &mut *context.shared::<DeferredDeletes>().0.get(vmid).lock().unwrap_or_else(PoisonError::into_inner),
    );
    for (node, volume) in waiting {
        let question =
            Question { node: &node, volumes: std::slice::from_ref(&volume), asker: None, is_about_all: false };
        let delete = async {
            let usage = volumes::usage(context, client, &question).await?;
            let obstacle = usage.users.first().map(|user| user.explain(&"it")).or(usage.blind_spot);
            if obstacle.is_none() {
                client.storage(&node, volume.storage()).delete(&volume, Deadline::after(DELETE_TIMEOUT)).await?;
            }
            Ok(obstacle)
        };
        if let Some(cause) = delete.await.unwrap_or_else(|error| Some(report::failure("", &error).detail)) {
            let detail =
                format!("{cause}\n\nNo state has it now. To delete it, run `pvesm free {volume}` on node {node}.");
            diagnostics.push(Diagnostic::warning(format!("{volume} was not deleted"), detail));
        }
    }
}
