//! Which of a node's storages may hold unreferenced volumes of a guest.
//!
//! Listing every storage for every destroy would take quadratic time, so one listing serves for a while. It only says
//! where to look afresh: a volume that is newer than the listing is left alone.

use std::collections::BTreeMap;
use std::time::Instant;

use pve::storage::StorageStatus;
use pve::{Guest, PerKey, Vmid, VolumeId};
use tokio::sync::{Mutex, OnceCell};

use super::census::Census;

/// Proxmox opens each disk of a folder that it lists. With more than this, it is asked for one vmid's alone.
const FEW_DISKS: usize = 12;

type Listing = BTreeMap<Vmid, Vec<String>>;
/// When a storage was listed, and the listing unless that failed.
type Attempt = (Instant, Option<Listing>);

#[derive(Default)]
pub struct Holdings {
    storages: PerKey<String, OnceCell<Vec<StorageStatus>>>,
    /// By node and storage.
    listings: PerKey<[String; 2], Mutex<Option<Attempt>>>,
}

impl Holdings {
    /// The storages that may hold a volume of the guest beside the `known` ones.
    pub async fn suspects(&self, census: &Census, guest: &Guest, known: &[String]) -> pve::Result<Vec<String>> {
        let (storages, list) = (self.storages.get(guest.node.clone()), census.list(&guest.client).await?);
        let storages = storages.get_or_try_init(|| guest.client.storages_on(&guest.node)).await?;
        let mut suspects = Vec::new();
        for storage in storages.iter().filter(|storage| storage.active && storage.allows(guest.kind.content_type())) {
            let mut last = self.listings.get([guest.node.clone(), storage.name.clone()]).lock_owned().await;
            last.take_if(|(read, _)| read.elapsed() > list.lifetime());
            let node = Some(guest.node.as_str()).filter(|_| !storage.shared);
            if last.is_none()
                && (!storage.holds_files() || census.count_volumes(&list, node, &storage.name).await <= FEW_DISKS)
            {
                *last = Some((Instant::now(), by_owner(guest, &storage.name).await));
            }
            let listing = last.as_ref().and_then(|(_, listing)| listing.as_ref());
            let has_a_stray = |all: &Listing| all.get(&guest.vmid).into_iter().flatten().any(|id| !known.contains(id));
            suspects.extend(listing.is_none_or(has_a_stray).then(|| storage.name.clone()));
        }
        Ok(suspects)
    }
}

async fn by_owner(guest: &Guest, storage: &str) -> Option<Listing> {
    let mut listing = Listing::new();
    for volume in guest.client.storage(&guest.node, storage).list(None).await.ok()? {
        if let Some(owner) = VolumeId::parse(&volume.volid).ok().and_then(|id| id.owner_vmid()) {
            listing.entry(owner).or_default().push(volume.volid);
        }
    }
    Some(listing)
}
