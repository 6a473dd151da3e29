//! Which of a node's storages may hold unreferenced volumes of a guest.
//!
//! Listing every storage for every destroy would take quadratic time, so one listing serves for a while. It only says
//! where to look afresh: a volume that is newer than the listing is left alone.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pve::storage::StorageStatus;
use pve::{Guest, PerKey, Vmid, VolumeId};
use tokio::sync::{Mutex, OnceCell};

const LEAST_AGE: Duration = Duration::from_secs(5);
const AGE_PER_GUEST: Duration = Duration::from_millis(500);

/// Proxmox opens each file that it lists. So a folder is listed whole only after one guest in this many has asked,
const WORTH_A_LISTING: usize = 5;
/// and never with more guests than this, when the listing would outlast the proxy's patience.
const MOST_GUESTS: usize = 300;

#[derive(Default)]
pub struct Holdings {
    storages: PerKey<String, OnceCell<Vec<StorageStatus>>>,
    /// By node and storage.
    contents: PerKey<[String; 2], Mutex<Content>>,
}

#[derive(Default)]
struct Content {
    questions: usize,
    listing: Option<(Instant, BTreeMap<Vmid, Vec<String>>)>,
    has_failed: bool,
}

impl Holdings {
    /// The storages that may hold a volume of the guest beside the `known` ones. `population` counts the cluster's guests.
    pub async fn suspects(&self, guest: &Guest, known: &[String], population: usize) -> pve::Result<Vec<String>> {
        let (storages, mut suspects) = (self.storages.get(guest.node.clone()), Vec::new());
        let holds_disks =
            |storage: &&StorageStatus| storage.active && (storage.allows("images") || storage.allows("rootdir"));
        for storage in
            storages.get_or_try_init(|| guest.client.storages_on(&guest.node)).await?.iter().filter(holds_disks)
        {
            let mut content = self.contents.get([guest.node.clone(), storage.name.clone()]).lock_owned().await;
            let owned = content.volumes_of(guest, storage, population).await;
            suspects.extend(
                owned
                    .is_none_or(|owned| owned.iter().any(|volume| !known.contains(volume)))
                    .then(|| storage.name.clone()),
            );
        }
        Ok(suspects)
    }
}

impl Content {
    /// `None` if there is no listing to go by.
    async fn volumes_of(&mut self, guest: &Guest, storage: &StorageStatus, population: usize) -> Option<&[String]> {
        self.questions += 1;
        let is_cheap = !storage.holds_files()
            || (population <= MOST_GUESTS && self.questions > population.div_ceil(WORTH_A_LISTING));
        let lifetime = LEAST_AGE + AGE_PER_GUEST.saturating_mul(population.try_into().unwrap_or(u32::MAX));
        self.listing.take_if(|(read, _)| read.elapsed() > lifetime);
        if self.listing.is_none() && is_cheap && !self.has_failed {
            let listed = guest.client.storage(&guest.node, &storage.name).list(None).await;
            self.has_failed = listed.is_err();
            let mut by_owner = BTreeMap::<_, Vec<_>>::new();
            for volume in listed.ok()? {
                if let Some(owner) = VolumeId::parse(&volume.volid).ok().and_then(|id| id.owner_vmid()) {
                    by_owner.entry(owner).or_default().push(volume.volid);
                }
            }
            self.listing = Some((Instant::now(), by_owner));
        }
        Some(self.listing.as_ref()?.1.get(&guest.vmid).map_or(&[], Vec::as_slice))
    }
}
