//! The volumes that each guest of the cluster names.
//!
//! Reading them all for every question would take quadratic time. So an answer serves for a few seconds, unless this
//! run writes to its guest.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pve::guest::{GuestLists, ListedGuest, Reference, Whereabouts};
use pve::{Client, Guest, PerKey, Subject, Vmid};
use tokio::sync::Mutex;

const LEAST_AGE: Duration = Duration::from_secs(5);
/// In a large cluster, one round of reads takes longer than that.
const AGE_PER_GUEST: Duration = Duration::from_millis(50);

type Recent<T> = Mutex<Option<(Instant, Arc<T>)>>;
pub type Guests = Arc<BTreeMap<Vmid, ListedGuest>>;

#[derive(Default)]
pub struct Census {
    list: PerKey<(), Recent<BTreeMap<Vmid, ListedGuest>>>,
    references: PerKey<Vmid, Recent<Vec<Reference>>>,
}

fn age_for(guests: usize) -> Duration {
    LEAST_AGE + AGE_PER_GUEST.saturating_mul(guests.try_into().unwrap_or(u32::MAX))
}

impl Census {
    /// For a guest that this run has written to, or whose answer must be fresh.
    pub fn forget(&self, vmid: Vmid) {
        self.references.forget(&vmid);
    }

    /// For a guest that this run has made or moved.
    pub fn forget_places(&self) {
        self.list.forget(&());
    }

    pub async fn note_destroyed(&self, vmid: Vmid) {
        *self.references.get(vmid).lock().await = Some((Instant::now(), Arc::default()));
    }

    pub async fn guests(&self, client: &Client) -> pve::Result<Guests> {
        let mut last = self.list.get(()).lock_owned().await;
        match last.as_ref().filter(|(read, guests)| read.elapsed() < age_for(guests.len())) {
            Some((_, guests)) => Ok(Arc::clone(guests)),
            None => Ok(Arc::clone(&last.insert((Instant::now(), GuestLists::default().in_cluster(client).await?)).1)),
        }
    }

    /// `population` is the number of guests in the cluster.
    pub async fn references(&self, guest: &Guest, population: usize) -> pve::Result<Arc<Vec<Reference>>> {
        let mut last = self.references.get(guest.vmid).lock_owned().await;
        match last.as_ref().filter(|(read, _)| read.elapsed() < age_for(population)) {
            Some((_, references)) => Ok(Arc::clone(references)),
            None => Ok(Arc::clone(&last.insert((Instant::now(), Arc::new(read(guest).await?))).1)),
        }
    }
}

/// Empty for a guest that is proven gone. One that has left its node may have taken a volume along.
async fn read(guest: &Guest) -> pve::Result<Vec<Reference>> {
    match guest.references().await {
        Err(error) if matches!(error.status(), Some(403 | 500)) => match guest.whereabouts().await? {
            Whereabouts::Gone => Ok(Vec::new()),
            Whereabouts::On(node) if node != guest.node || !error.is_not_found(Subject::Guest) => {
                guest.on(&node).references().await
            }
            _ => Err(error),
        },
        references => references,
    }
}
