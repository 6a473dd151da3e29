//! Drawing automatic vmids. Proxmox reserves nothing, so a draw can lose to another run; the caller then draws again.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tfplug::Diagnostic;
use tokio::sync::OnceCell;

use crate::provider::Context;
use crate::report::OrReport;

/// The vmids that this run has taken or found taken.
#[derive(Default)]
pub struct Claims {
    taken: Mutex<BTreeSet<u32>>,
    /// Where the draws begin until one loses a race.
    lowest: OnceCell<u32>,
}

impl Claims {
    fn lock(&self) -> MutexGuard<'_, BTreeSet<u32>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn claim(&self, vmid: u32) {
        self.lock().insert(vmid);
    }

    pub fn has(&self, vmid: u32) -> bool {
        self.lock().contains(&vmid)
    }

    /// Claims the first of the candidates that is free.
    fn claim_first(&self, candidates: impl IntoIterator<Item = u32>) -> Option<u32> {
        let mut claimed = self.lock();
        candidates.into_iter().find(|vmid| claimed.insert(*vmid))
    }
}

/// After `races_lost` lost races the draw skips ahead at random, so that two runs do not go on in step.
pub async fn draw(context: &Context, races_lost: u32) -> Result<u32, Diagnostic> {
    const SUMMARY: &str = "Could not find a free vmid";
    let client = context.client()?;
    let listed = context.guests.directory.in_cluster(client).await.or_report(SUMMARY)?;
    let (first, range) = match context.behaviour.random_vm_ids.clone().filter(|range| !range.is_empty()) {
        Some(range) => (fastrand::u32(range.clone()), range),
        None => {
            let lowest = match races_lost {
                0 => context.guests.vmids.lowest.get_or_try_init(|| client.next_vmid()).await.copied(),
                _ => client.next_vmid().await,
            };
            let lowest = lowest.or_report(SUMMARY)?;
            (lowest.saturating_add(fastrand::u32(0..1 << (2 * races_lost).min(8))), lowest..=999_999_999)
        }
    };
    let candidates = (first..=*range.end()).chain(*range.start()..first).filter(|vmid| !listed.contains_key(vmid));
    context.guests.vmids.claim_first(candidates).ok_or_else(|| {
        Diagnostic::error(SUMMARY, "All from `random_vm_id_start` to `random_vm_id_end` are taken. Widen the range.")
    })
}
