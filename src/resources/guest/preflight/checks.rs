//! Whether the cluster meets one need.

use std::sync::Arc;

use pve::guest::GuestKind;
use pve::{Client, VolumeId};
use tfplug::Diagnostic;

use super::Weight;
use super::needs::Need;
use crate::context::Context;
use crate::resources::guest::lookup::inventory::Inventory;
use crate::upcoming::{Thing, Upcoming};

pub type Finding = (Weight, Diagnostic);

pub struct Checks<'a> {
    pub client: &'a Client,
    pub upcoming: Arc<Upcoming>,
    pub inventory: Arc<Inventory>,
    kind: GuestKind,
    /// `None` while it is not known.
    pub node: Option<&'a str>,
    /// A privilege on any of these counts for the guest. Empty if that cannot be told yet.
    guest_paths: Vec<String>,
}

fn finding(weight: Weight, summary: String, cure: impl Into<String>) -> Option<Finding> {
    Some((weight, Diagnostic::error(summary, cure)))
}

impl<'a> Checks<'a> {
    pub fn new(
        context: &Context,
        client: &'a Client,
        kind: GuestKind,
        node: Option<&'a str>,
        guest_paths: Vec<String>,
    ) -> Self {
        Self { client, upcoming: context.shared(), inventory: context.shared(), kind, node, guest_paths }
    }

    pub async fn check(&self, need: &Need) -> Option<Finding> {
        match need {
            Need::Storage(name) if self.upcoming.includes(Thing::Storage, Some(name), None) => None,
            Need::Storage(name) => match self.storage(name, self.kind.content_type()).await {
                None => self.privilege(&[format!("/storage/{name}")], &["Datastore.AllocateSpace"]).await,
                finding => finding,
            },
            Need::Image(file) => self.file(file, Weight::Source).await,
            Need::File(file) => self.file(file, Weight::Other).await,
            Need::Volume(volume) => self.volume(volume).await,
            Need::Bridge(name, tag) => self.bridge(name, tag.as_deref()).await,
            Need::Pool(name) if self.upcoming.includes(Thing::Pool, Some(name), None) => None,
            Need::Pool(name) if self.inventory.has_pool(self.client, name).await? => None,
            Need::Pool(name) => {
                finding(Weight::Place, format!("There is no pool {name}"), "Create it, or choose another.")
            }
            Need::Mapping(_, name) if self.upcoming.includes(Thing::Mapping, Some(name), None) => None,
            Need::Mapping(family, name) if self.inventory.is_mapped(self.client, family, name, self.node?).await? => {
                None
            }
            Need::Mapping(_, name) => finding(
                Weight::Other,
                format!("The mapping {name} has no entry for node {}", self.node?),
                "Add one, or choose another node.",
            ),
            Need::OnGuest(privileges) => self.privilege(&self.guest_paths, privileges).await,
            Need::Privilege(path, privilege) => self.privilege(std::slice::from_ref(path), &[privilege]).await,
        }
    }

    pub async fn storage(&self, name: &str, content_type: &str) -> Option<Finding> {
        let storages = self.inventory.storages(self.client).await?;
        let is_here = |storage: &pve::storage::StorageDefinition| {
            self.node.is_none_or(|node| storage.nodes().next().is_none() || storage.nodes().any(|other| other == node))
        };
        let summary = match storages.iter().find(|storage| storage.name == name) {
            None => format!("There is no storage {name} that the login may use"),
            Some(storage) if storage.is_disabled => format!("Storage {name} is disabled"),
            Some(storage) if !is_here(storage) => format!("Storage {name} is not available on node {}", self.node?),
            Some(storage) if !storage.allows(content_type) => {
                format!("Storage {name} does not take `{content_type}` content")
            }
            Some(_) => return None,
        };
        let others =
            storages.iter().filter(|storage| is_here(storage) && !storage.is_disabled && storage.allows(content_type));
        let others = Vec::from_iter(others.map(|storage| storage.name.as_str())).join(", ");
        finding(
            Weight::Place,
            summary,
            format!("Change that under Datacenter > Storage, or choose one of these: {others}."),
        )
    }

    async fn file(&self, file: &VolumeId, weight: Weight) -> Option<Finding> {
        let (id, node) = (file.to_string(), self.node?);

        let is_shared = self.inventory.may_be_shared(self.client, file.storage()).await;
        let is_written = self.upcoming.includes(Thing::File, Some(&id), Some(node).filter(|_| !is_shared));
        // A disk to import from may be one of a guest that this run makes.
        if is_written
            || file.content_type().is_none()
            || self.upcoming.includes(Thing::Storage, Some(file.storage()), None)
        {
            return None;
        }

        let storages = self.inventory.storages(self.client).await?;
        let is_missing = match storages.iter().find(|storage| storage.name == file.storage()) {
            None => self.inventory.has_privilege(self.client, "/storage/", "Datastore.Audit").await?,
            Some(storage) if storage.nodes().next().is_some() && storage.nodes().all(|other| other != node) => true,
            Some(_) => !self.inventory.has_file(self.client, node, file).await?,
        };
        let cure = format!(
            "Check the id, and that the file is on this node. `pvesm list {}` there shows what is.",
            file.storage()
        );
        finding(weight, format!("There is no {id} on node {node}"), cure).filter(|_| is_missing)
    }

    async fn volume(&self, volume: &VolumeId) -> Option<Finding> {
        let (node, owner) = (self.node?, volume.owner_vmid()?.to_string());
        let may_be_made =
            self.upcoming.includes(Thing::Disk, None, None) || self.upcoming.includes(Thing::Guest, Some(&owner), None);
        if may_be_made || self.inventory.has_volume(self.client, node, volume).await? {
            return None;
        }
        let cure = format!(
            "Check the name, and that the volume is on this node. `pvesm list {}` there shows what is.",
            volume.storage()
        );
        finding(Weight::Source, format!("There is no volume {volume} on node {node}"), cure)
    }

    async fn bridge(&self, name: &str, tag: Option<&str>) -> Option<Finding> {
        let node = self.node.filter(|node| !self.upcoming.includes(Thing::Bridge, Some(name), Some(node)))?;
        let Some(zone) = self.inventory.zone_of(self.client, node, name).await? else {
            let cure = "Create it, or choose another. If it is there, grant the login SDN.Use on it.";
            return finding(
                Weight::Other,
                format!("Node {node} has no bridge or VNet {name} that the login may use"),
                cure,
            );
        };
        let path = format!("/sdn/zones/{zone}/{name}");
        self.privilege(&Vec::from_iter(tag.map(|tag| format!("{path}/{tag}")).into_iter().chain([path])), &["SDN.Use"])
            .await
    }

    /// Any of the privileges will do, on any of the paths.
    pub async fn privilege(&self, paths: &[String], privileges: &[&str]) -> Option<Finding> {
        if self.upcoming.includes(Thing::Grant, None, None) {
            return None;
        }
        for (path, privilege) in
            paths.iter().flat_map(|path| privileges.iter().map(move |privilege| (path, privilege))).collect::<Vec<_>>()
        {
            if self.inventory.has_privilege(self.client, path, privilege).await? {
                return None;
            }
        }
        let path = paths.last().map(|path| if path == "/" { path } else { path.trim_end_matches('/') })?;
        let summary = format!("The login lacks {} on {path}", privileges.first()?);
        finding(
            Weight::Other,
            summary,
            format!("Grant it to {}. A token with privilege separation needs the grant too.", self.client.user()),
        )
    }
}
