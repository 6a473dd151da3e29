//! The volumes that each guest of the cluster names.
//!
//! Reading them all for every question would take quadratic time. So an answer serves for a few seconds, unless this
//! run writes to its guest.

mod node;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt};
use pve::guest::{GuestKind, GuestLists, Reference};
use pve::{Client, Guest, PerKey, Vmid};
use tokio::sync::Mutex;

use self::node::NodeCensus;

const LEAST_AGE: Duration = Duration::from_secs(5);
/// In a large cluster, one round of reads takes longer than that.
const AGE_PER_GUEST: Duration = Duration::from_millis(50);
const NODES_AT_ONCE: usize = 3;

#[derive(Default)]
pub struct Census {
    list: PerKey<(), Mutex<Option<Arc<List>>>>,
    /// What this run has done to guests, oldest first.
    events: std::sync::Mutex<Vec<(Vmid, Event)>>,
    /// The list may have no guest on these nodes yet.
    nodes_with_new_guests: std::sync::Mutex<BTreeSet<String>>,
    nodes: PerKey<String, Mutex<NodeCensus>>,
}

#[derive(Clone)]
enum Event {
    Made { node: String, kind: GuestKind },
    Changed,
    Destroyed,
}

/// The cluster's guests at one moment.
pub struct List {
    requested: Instant,
    /// How many events had happened by then.
    events: usize,
    population: usize,
    by_node: BTreeMap<String, Vec<(Vmid, GuestKind)>>,
    outside_ha: BTreeSet<Vmid>,
}

/// The references of guests other than `asker` to volumes that bear one of the `owners`' vmids.
pub struct Search<'a> {
    /// `None` for all nodes.
    pub node: Option<&'a str>,
    pub asker: Option<Vmid>,
    pub owners: &'a BTreeSet<Option<Vmid>>,
}

#[derive(Default)]
pub struct Findings {
    /// Each with the guest that has it.
    pub references: Vec<(Guest, Reference)>,
    /// Why there may be more, as a sentence.
    pub blind_spot: Option<String>,
}

impl List {
    /// How long an answer serves.
    pub fn lifetime(&self) -> Duration {
        LEAST_AGE + AGE_PER_GUEST.saturating_mul(self.population.try_into().unwrap_or(u32::MAX))
    }

    /// Whether the guest is listed, and the HA manager is not in charge of it.
    pub fn is_outside_ha(&self, vmid: Vmid) -> bool {
        self.outside_ha.contains(&vmid)
    }
}

fn locked<T>(mutex: &std::sync::Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Census {
    /// For a guest that this run has written to, or whose answer must be fresh.
    pub fn forget(&self, vmid: Vmid) {
        locked(&self.events).push((vmid, Event::Changed));
    }

    /// For a guest that this run has moved.
    pub fn forget_places(&self) {
        self.list.forget(&());
    }

    pub fn note_made(&self, guest: &Guest) {
        locked(&self.nodes_with_new_guests).insert(guest.node.clone());
        locked(&self.events).push((guest.vmid, Event::Made { node: guest.node.clone(), kind: guest.kind }));
    }

    pub fn note_destroyed(&self, vmid: Vmid) {
        locked(&self.events).push((vmid, Event::Destroyed));
    }

    pub async fn list(&self, client: &Client) -> pve::Result<Arc<List>> {
        let mut last = self.list.get(()).lock_owned().await;
        if let Some(list) = last.as_ref().filter(|list| list.requested.elapsed() < list.lifetime()) {
            return Ok(Arc::clone(list));
        }
        let (requested, events) = (Instant::now(), locked(&self.events).len());
        let guests = GuestLists::default().in_cluster(client).await?;
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for guest in guests.values() {
            let kind = guest.kind().unwrap_or(GuestKind::Container);
            by_node.entry(guest.node.clone()).or_default().push((guest.vmid, kind));
        }
        let outside_ha = guests.values().filter(|guest| !guest.is_ha_managed()).map(|guest| guest.vmid).collect();
        Ok(Arc::clone(last.insert(Arc::new(List { requested, events, population: guests.len(), by_node, outside_ha }))))
    }

    pub async fn search(&self, client: &Client, search: &Search<'_>) -> pve::Result<Findings> {
        let (asked, list) = (Instant::now(), &self.list(client).await?);
        let on_node = |name: String| async move {
            let mut node = self.nodes.get(name.clone()).lock_owned().await;
            node.follow(&name, list, &locked(&self.events));
            node.expire(asked, list.lifetime());
            let blind_spot = node.read(client, &name, search.asker).await?;
            let with_guest = |(vmid, kind, reference)| (client.guest(kind, &name, vmid), reference);
            pve::Result::Ok(Findings { references: node.references(search).map(with_guest).collect(), blind_spot })
        };
        let merge = |mut all: Findings, more: Findings| async {
            all.references.extend(more.references);
            Ok(Findings { blind_spot: more.blind_spot.or(all.blind_spot), ..all })
        };
        let nodes = futures_util::stream::iter(self.names(list, search.node));
        nodes.map(on_node).buffered(NODES_AT_ONCE).try_fold(Findings::default(), merge).await
    }

    /// About how many volumes the guests of a node, or of all, have on a storage. A guest that was not read has one.
    pub async fn count_volumes(&self, list: &Arc<List>, node: Option<&str>, storage: &str) -> usize {
        let mut count = 0;
        for name in self.names(list, node) {
            let mut node = self.nodes.get(name.clone()).lock_owned().await;
            node.follow(&name, list, &locked(&self.events));
            count += node.count_volumes(storage);
        }
        count
    }

    fn names(&self, list: &List, only: Option<&str>) -> BTreeSet<String> {
        match only {
            Some(node) => BTreeSet::from([node.to_owned()]),
            None => list.by_node.keys().chain(locked(&self.nodes_with_new_guests).iter()).cloned().collect(),
        }
    }
}
