//! One node's part of the census, indexed so that a question need not look at every guest.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use pve::guest::{GuestKind, Hold, Reference, Whereabouts};
use pve::{Client, Error, Guest, Subject, Vmid};

use super::{Event, List, Search};

const READS_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct NodeCensus {
    /// When the list that it goes by was requested.
    listed: Option<Instant>,
    /// How many events it has followed.
    events: usize,
    /// No answer is older than this.
    begun: Option<Instant>,
    unread: BTreeMap<Vmid, GuestKind>,
    answers: BTreeMap<Vmid, (GuestKind, Vec<Reference>)>,
    /// By the vmid that a volume bears, the guests that name one.
    holders: BTreeMap<Option<Vmid>, BTreeSet<Vmid>>,
    /// By storage, how many references there are to it.
    counts: BTreeMap<String, usize>,
}

impl NodeCensus {
    /// Takes in a newer list, and what this run has done since that was requested.
    pub(super) fn follow(&mut self, name: &str, list: &List, events: &[(Vmid, Event)]) {
        if self.listed < Some(list.requested) {
            self.unread = list.by_node.get(name).into_iter().flatten().copied().collect();
            for vmid in Vec::from_iter(self.answers.keys().copied()) {
                match self.unread.get(&vmid) == self.answers.get(&vmid).map(|(kind, _)| kind) {
                    true => self.unread.remove(&vmid),
                    false => self.drop_answer(vmid),
                };
            }
            (self.listed, self.events) = (Some(list.requested), self.events.min(list.events));
        }
        for (vmid, event) in events.iter().skip(self.events) {
            let known = self.drop_answer(*vmid).or(self.unread.remove(vmid));
            let kind = match event {
                // A list that is newer than the event knows better where the guest is.
                _ if self.events < list.events => known,
                Event::Made { node, kind } => (node == name).then_some(*kind),
                Event::Changed => known,
                Event::Destroyed => None,
            };
            self.unread.extend(kind.map(|kind| (*vmid, kind)));
            self.events += 1;
        }
    }

    /// Forgets every answer if the oldest had outlived its time when the question was asked.
    pub(super) fn expire(&mut self, asked: Instant, lifetime: Duration) {
        if self.begun.is_none_or(|begun| asked.saturating_duration_since(begun) >= lifetime) {
            self.unread.extend(std::mem::take(&mut self.answers).into_iter().map(|(vmid, (kind, _))| (vmid, kind)));
            (self.begun, self.holders, self.counts) = (Some(Instant::now()), BTreeMap::new(), BTreeMap::new());
        }
    }

    /// Reads the guests that have no answer, but for the asker. Returns why some still have none.
    pub(super) async fn read(
        &mut self,
        client: &Client,
        name: &str,
        asker: Option<Vmid>,
    ) -> pve::Result<Option<String>> {
        let unreachable = || Some(format!("Node {name} cannot be reached, and its guests cannot be read."));
        let others = || self.unread.iter().filter(|(vmid, _)| Some(**vmid) != asker);
        if others().next().is_none() {
            return Ok(None);
        }
        if client.is_down(name).await {
            return Ok(unreachable());
        }
        let others = Vec::from_iter(others().map(|(vmid, kind)| client.guest(*kind, name, *vmid)));
        let ask = |other: Guest| async move { (references_of(&other).await, other) };
        let (mut answers, mut blind_spot) = (futures_util::stream::iter(others).map(ask).buffered(READS_AT_ONCE), None);
        while let Some((answer, other)) = answers.next().await {
            match answer {
                Err(Error::NodeUnreachable { .. }) => blind_spot = unreachable(),
                Err(Error::Permission { .. }) => blind_spot = Some(format!("The login may not read {other}.")),
                references => self.keep_answer(&other, references?),
            }
        }
        Ok(blind_spot)
    }

    pub(super) fn references(&self, search: &Search<'_>) -> impl Iterator<Item = (Vmid, GuestKind, Reference)> {
        let holders = search.owners.iter().filter_map(|owner| self.holders.get(owner)).flatten();
        let others = BTreeSet::from_iter(holders.filter(|vmid| Some(**vmid) != search.asker));
        others.into_iter().filter_map(|vmid| self.answers.get_key_value(vmid)).flat_map(|(vmid, (kind, references))| {
            let in_use = references.iter().filter(|reference| reference.hold != Hold::Unused);
            in_use.map(|reference| (*vmid, *kind, reference.clone()))
        })
    }

    pub(super) fn count_volumes(&self, storage: &str) -> usize {
        self.unread.len() + self.counts.get(storage).unwrap_or(&0)
    }

    fn keep_answer(&mut self, guest: &Guest, references: Vec<Reference>) {
        for Reference { volume, .. } in &references {
            self.holders.entry(volume.owner_vmid()).or_default().insert(guest.vmid);
            *self.counts.entry(volume.storage().to_owned()).or_default() += 1;
        }
        self.unread.remove(&guest.vmid);
        self.answers.insert(guest.vmid, (guest.kind, references));
    }

    fn drop_answer(&mut self, vmid: Vmid) -> Option<GuestKind> {
        let (kind, references) = self.answers.remove(&vmid)?;
        for Reference { volume, .. } in references {
            self.holders.entry(volume.owner_vmid()).or_default().remove(&vmid);
            self.counts.entry(volume.storage().to_owned()).and_modify(|count| *count -= 1);
        }
        Some(kind)
    }
}

/// Empty for a guest that is proven gone. One that has left its node may have taken a volume along.
async fn references_of(guest: &Guest) -> pve::Result<Vec<Reference>> {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn list(events: usize, vmids: &[u32]) -> List {
        let guests = vmids.iter().map(|vmid| (Vmid::new(*vmid), GuestKind::Vm)).collect();
        let by_node = BTreeMap::from([("pve1".to_owned(), guests)]);
        List { requested: Instant::now(), events, population: vmids.len(), by_node, outside_ha: BTreeSet::new() }
    }

    #[test]
    fn a_list_and_the_events_around_it_leave_each_guest_that_may_exist_to_be_read() {
        let made = |node: &str| Event::Made { node: node.to_owned(), kind: GuestKind::Vm };
        let events = [(100, Event::Destroyed), (101, Event::Destroyed), (102, made("pve1")), (103, made("pve2"))]
            .map(|(vmid, event)| (Vmid::new(vmid), event));
        let unread = |node: &NodeCensus| Vec::from_iter(node.unread.keys().map(|vmid| vmid.get()));
        let mut node = NodeCensus::default();
        // Someone took 100 again between its destroy and the list.
        node.follow("pve1", &list(1, &[100, 101, 104]), &events);
        assert_eq!(unread(&node), [100, 102, 104]);
        // This one was requested before 102 was made, and arrived afterwards.
        node.listed = None;
        node.follow("pve1", &list(2, &[100]), &events);
        assert_eq!(unread(&node), [100, 102]);
        // 103 has moved here, and 102 away.
        let mut node = NodeCensus::default();
        node.follow("pve1", &list(4, &[103]), &events);
        assert_eq!(unread(&node), [103]);
    }
}
