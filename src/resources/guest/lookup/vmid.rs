//! Drawing automatic vmids. Proxmox reserves nothing, so a draw can lose to another run; the caller then draws again.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pve::Vmid;
use pve::guest::GuestLists;
use tfplug::Diagnostic;
use tokio::sync::OnceCell;

use crate::context::Context;
use crate::report::OrReport;

/// The vmids that this run has taken or found taken.
#[derive(Default)]
pub struct TakenVmids {
    taken: Mutex<BTreeSet<Vmid>>,
    /// Where the draws begin until one loses a race.
    lowest: OnceCell<Vmid>,
    highest: OnceCell<Option<Vmid>>,
}

impl TakenVmids {
    fn lock(&self) -> MutexGuard<'_, BTreeSet<Vmid>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn claim(&self, vmid: Vmid) {
        self.lock().insert(vmid);
    }

    pub fn has(&self, vmid: Vmid) -> bool {
        self.lock().contains(&vmid)
    }

    /// Claims the first of the candidates that is free.
    fn claim_first(&self, candidates: impl IntoIterator<Item = Vmid>) -> Option<Vmid> {
        let mut claimed = self.lock();
        candidates.into_iter().find(|vmid| claimed.insert(*vmid))
    }
}

/// After `races_lost` lost races the draw skips ahead at random, so that two runs do not go on in step.
pub async fn draw(context: &Context, races_lost: u32) -> Result<Vmid, Diagnostic> {
    const SUMMARY: &str = "Could not find a free vmid";
    let (client, taken) = (context.client()?, context.shared::<TakenVmids>());
    let listed = context.shared::<GuestLists>().in_cluster(client).await.or_report(SUMMARY)?;
    let (first, range) = match context.behaviour.random_vm_ids.clone().filter(|range| !range.is_empty()) {
        Some(range) => (fastrand::u32(range.clone()), range),
        None => {
            let lowest = match races_lost {
                0 => taken.lowest.get_or_try_init(|| client.lowest_free_vmid()).await.copied(),
                _ => client.lowest_free_vmid().await,
            };
            let lowest = lowest.or_report(SUMMARY)?.get();
            // Proxmox's own offer is within the cluster's range, so only another vmid needs the limit.
            if races_lost == 0
                && let Some(vmid) = taken.claim_first(Some(Vmid::new(lowest)).filter(|vmid| !listed.contains_key(vmid)))
            {
                return Ok(vmid);
            }
            let highest = taken.highest.get_or_init(|| async { client.highest_automatic_vmid().await.ok().flatten() });
            let highest = highest.await.map_or(999_999_999, Vmid::get).max(lowest);
            (lowest.saturating_add(fastrand::u32(0..1 << (2 * races_lost).min(8))).min(highest), lowest..=highest)
        }
    };
    let candidates =
        (first..=*range.end()).chain(*range.start()..first).map(Vmid::new).filter(|vmid| !listed.contains_key(vmid));
    taken.claim_first(candidates).ok_or_else(|| {
        let setting = match context.behaviour.random_vm_ids {
            Some(_) => "`random_vm_id_start` and `random_vm_id_end`",
            None => "the cluster's option `next-id`",
        };
        Diagnostic::error(
            SUMMARY,
            format!("All up to {} are taken. Widen the range in {setting}, or set `vm_id`.", range.end()),
        )
    })
}

/// For a guest that exists only for a moment. It is far from where people number theirs, whom it must not displace.
pub fn draw_scratch(context: &Context) -> Vmid {
    let range = context.behaviour.random_vm_ids.clone().filter(|range| !range.is_empty());
    Vmid::new(fastrand::u32(range.unwrap_or(800_000_000..=899_999_999)))
}
