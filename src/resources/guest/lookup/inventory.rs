//! The cluster's lists that guests are checked against. Each is read once in a run, and is `None` if it cannot be.

use std::collections::{BTreeMap, BTreeSet};

use pve::guest::GuestKind;
use pve::storage::StorageDefinition;
use pve::{Client, PerKey, Subject, VolumeId};
use serde_json::Value as Json;
use tokio::sync::OnceCell;

use crate::resources::guest::planning::contract::facts::{StorageFacts, Surroundings};
use crate::resources::guest::planning::key::Key;
use crate::table::Keys;

type Once<T> = OnceCell<Option<T>>;

#[derive(Default)]
pub struct Inventory {
    storages: Once<Vec<StorageDefinition>>,
    live_mappings: Once<Vec<String>>,
    mapped_nodes: PerKey<&'static str, Once<BTreeMap<String, Vec<String>>>>,
    vnets: Once<BTreeMap<String, String>>,
    interfaces: PerKey<String, Once<BTreeSet<String>>>,
    pools: PerKey<String, Once<bool>>,
    /// By node, storage and type of content.
    folders: PerKey<[String; 3], Once<BTreeSet<String>>>,
    volumes: PerKey<(String, VolumeId), Once<bool>>,
    /// By path, or `None` for all paths that have a grant.
    privileges: PerKey<Option<String>, Once<Json>>,
}

async fn once<T>(cell: &Once<T>, read: impl Future<Output = pve::Result<T>>) -> Option<&T> {
    cell.get_or_init(|| async { read.await.ok() }).await.as_ref()
}

impl Inventory {
    pub async fn storages(&self, client: &Client) -> Option<&[StorageDefinition]> {
        once(&self.storages, client.storage_definitions()).await.map(Vec::as_slice)
    }

    /// A storage that cannot be seen may be shared.
    pub async fn may_be_shared(&self, client: &Client, name: &str) -> bool {
        let storages = self.storages(client).await.unwrap_or_default();
        storages.iter().find(|storage| storage.name == name).is_none_or(|storage| storage.shared)
    }

    pub async fn surroundings(&self, client: &Client, kind: GuestKind, view: &Keys) -> Option<Surroundings> {
        let facts = |storage: &StorageDefinition| {
            let nodes = storage.nodes().map(str::to_owned).collect();
            (storage.name.clone(), StorageFacts { kind: storage.kind.clone(), is_shared: storage.shared, nodes })
        };
        let mut surroundings =
            Surroundings { storages: self.storages(client).await?.iter().map(facts).collect(), ..Default::default() };
        if kind == GuestKind::Vm && Key::all_in(view).any(|key| matches!(key, Key::HostPci(_))) {
            let mappings = once(&self.live_mappings, client.live_migration_mappings()).await;
            surroundings.live_mappings.extend(mappings.into_iter().flatten().cloned());
        }
        Some(surroundings)
    }

    /// The SDN zone that a bridge or a VNet counts under. The inner `None` is for one that the node does not have.
    pub async fn zone_of(&self, client: &Client, node: &str, bridge: &str) -> Option<Option<String>> {
        let read = async {
            Ok(client.network(node, None).await?.interfaces.into_iter().map(|interface| interface.name).collect())
        };
        if once(&self.interfaces.get(node.to_owned()), read).await?.contains(bridge) {
            return Some(Some("localnetwork".to_owned()));
        }
        Some(once(&self.vnets, client.vnets()).await?.get(bridge).cloned())
    }

    /// `None` also for a mapping that the caller cannot see.
    pub async fn is_mapped(&self, client: &Client, family: &'static str, name: &str, node: &str) -> Option<bool> {
        let mappings = self.mapped_nodes.get(family);
        Some(once(&mappings, client.mapped_nodes(family)).await?.get(name)?.iter().any(|other| other == node))
    }

    pub async fn has_pool(&self, client: &Client, pool: &str) -> Option<bool> {
        let read = async {
            match client.pool_members(pool).await {
                Err(error) if error.is_not_found(Subject::Pool) => Ok(false),
                members => members.map(|_| true),
            }
        };
        once(&self.pools.get(pool.to_owned()), read).await.copied()
    }

    pub async fn has_file(&self, client: &Client, node: &str, file: &VolumeId) -> Option<bool> {
        let storage = client.storage(node, file.storage());
        let folder =
            self.folders.get([node, file.storage(), file.content_type().unwrap_or_default()].map(str::to_owned));
        let list =
            async { Ok(storage.list(file.content_type()).await?.into_iter().map(|listed| listed.volid).collect()) };
        if once(&folder, list).await?.contains(&file.to_string()) {
            return Some(true);
        }
        // A listing hides what the caller may not use.
        self.has_volume(client, node, file).await
    }

    pub async fn has_volume(&self, client: &Client, node: &str, volume: &VolumeId) -> Option<bool> {
        let look = async { Ok(client.storage(node, volume.storage()).look_up(volume).await?.is_some()) };
        once(&self.volumes.get((node.to_owned(), volume.clone())), look).await.copied()
    }

    /// Whether the caller has the privilege on the path. One that ends in a slash stands for all that is below it.
    pub async fn has_privilege(&self, client: &Client, path: &str, privilege: &str) -> Option<bool> {
        if client.is_root_pam() {
            return Some(true);
        }
        let (own, all) = (if path == "/" { path } else { path.trim_end_matches('/') }, self.privileges.get(None));
        let holds = |held: &Json, at: &str| {
            let propagates = held[at].get(privilege).map(|flag| pve::lenient::as_bool(flag) == Some(true));
            propagates.is_some_and(|propagates| propagates || at == path)
        };
        let held = once(&all, client.permissions(None)).await?;
        let above = std::iter::successors(Some(own), |path| Some(path.rsplit_once('/')?.0));
        let nearest = above.map(|path| if path.is_empty() { "/" } else { path }).find(|path| held.get(path).is_some());
        if nearest.is_some_and(|nearest| holds(held, nearest)) {
            return Some(true);
        }
        Some(holds(once(&self.privileges.get(Some(own.to_owned())), client.permissions(Some(own))).await?, own))
    }
}
