//! Storages and their volumes.
//!
//! Every method takes the node that acts: a local storage has other volumes on each node, a shared one the same on all.
//! None takes the storage lock; hold [`crate::Cluster::lock_storage`] around those that allocate or free.

mod blob;
mod config;
mod control;
mod define;
mod disks;
mod oci;
mod plugins;
mod routes;
mod schema;
mod transfer;
mod urls;
mod volume;

use std::collections::BTreeMap;

pub use blob::{Blob, BlobWriter};
pub use config::{StorageConfig, StorageKind};
pub use define::remove;
pub use disks::NewDisk;
pub use schema::{BANDWIDTH, RETENTION, RETENTION_KEYS};
pub use volume::{Volume, VolumeName, split_volid};

use crate::access::{Access, Caller};
use crate::{ApiError, Result, fail};

pub(crate) fn routes(router: &mut crate::api::Router) {
    routes::routes(router);
    define::routes(router);
    transfer::routes(router);
    oci::routes(router);
    urls::routes(router);
    control::routes(router);
}

/// A storage's ID, and the node if it is local.
type Place = (String, Option<String>);

/// All storages, their volumes, and the URLs that can be downloaded to them.
pub struct Storages {
    /// The definition of each storage, by ID.
    pub configs: BTreeMap<String, StorageConfig>,
    volumes: BTreeMap<Place, BTreeMap<String, Volume>>,
    urls: urls::Urls,
}

impl Storages {
    /// The storages that a new simulator has, without any volumes.
    pub fn standard() -> Self {
        let configs = config::standard().into_iter().map(|config| (config.id.clone(), config)).collect();
        Self { configs, volumes: BTreeMap::new(), urls: urls::Urls::default() }
    }

    /// A storage's definition, or Proxmox's error for an unknown one.
    pub fn config(&self, storage: &str) -> Result<&StorageConfig> {
        self.configs.get(storage).ok_or_else(|| ApiError::failed(format!("storage '{storage}' does not exist")))
    }

    /// A storage that exists, is enabled and is available on `node`.
    pub fn usable(&self, node: &str, storage: &str) -> Result<&StorageConfig> {
        let config = self.config(storage)?;
        if config.disabled {
            fail!("storage '{storage}' is disabled");
        }
        if !config.is_on(node) {
            fail!("storage '{storage}' is not available on node '{node}'");
        }
        Ok(config)
    }

    fn place(&self, node: &str, storage: &str) -> Result<Place> {
        Ok((storage.to_owned(), (!self.usable(node, storage)?.shared).then(|| node.to_owned())))
    }

    fn shelf(&mut self, node: &str, storage: &str) -> Result<&mut BTreeMap<String, Volume>> {
        let place = self.place(node, storage)?;
        Ok(self.volumes.entry(place).or_default())
    }

    /// The volumes of a storage, sorted by ID; none if it can't be used.
    pub fn list(&self, node: &str, storage: &str) -> impl Iterator<Item = &Volume> + use<'_> {
        self.place(node, storage).ok().and_then(|place| self.volumes.get(&place)).into_iter().flat_map(BTreeMap::values)
    }

    /// The logical volumes of a volume group. They stay when the storage that is named after it is removed.
    pub(crate) fn count_in_group(&self, node: &str, group: &str) -> usize {
        let is_in_it = |id: &str| self.configs.get(id).map_or(id == group, |config| config.option("vgname") == group);
        let own = self
            .volumes
            .iter()
            .filter(|((id, place), _)| is_in_it(id) && place.as_deref().is_none_or(|place| place == node));
        own.map(|(_, volumes)| volumes.len()).sum()
    }

    pub(crate) fn erase(&mut self, node: &str, is_lost: impl Fn(&StorageConfig) -> bool) {
        self.volumes
            .retain(|(id, place), _| place.as_deref() != Some(node) || !self.configs.get(id).is_some_and(&is_lost));
    }

    /// The IDs of the disks that `vmid` owns, on every storage of `node`.
    pub fn owned_by(&self, node: &str, vmid: u32) -> Vec<String> {
        let volumes = self.configs.keys().flat_map(|storage| self.list(node, storage));
        volumes
            .filter(|volume| volume.is_disk() && volume.owner == Some(vmid))
            .map(|volume| volume.volid.clone())
            .collect()
    }

    /// What a volume ID says by itself, whether or not the volume exists.
    pub fn parse(&self, volid: &str) -> Result<VolumeName> {
        let (storage, name) = split_volid(volid)?;
        let config = self.config(storage)?;
        if config.has_luns() { VolumeName::of_lun(name) } else { VolumeName::parse(config.kind, name) }
    }

    /// The volume with this ID, if `node` sees one.
    pub fn find(&self, node: &str, volid: &str) -> Option<&Volume> {
        self.volumes.get(&self.place(node, split_volid(volid).ok()?.0).ok()?)?.get(volid)
    }

    /// Like [`Storages::find`], but says why there is no such volume.
    pub fn get(&self, node: &str, volid: &str) -> Result<&Volume> {
        self.usable(node, split_volid(volid)?.0)?;
        self.parse(volid)?;
        self.find(node, volid).ok_or_else(|| no_such_volume(volid))
    }

    /// The volume to change, or an error if `node` sees none with this ID.
    pub fn get_mut(&mut self, node: &str, volid: &str) -> Result<&mut Volume> {
        self.shelf(node, split_volid(volid)?.0)?.get_mut(volid).ok_or_else(|| no_such_volume(volid))
    }

    /// Writes a file such as `local:snippets/user.yaml`, over any that is there.
    pub fn put_file(&mut self, node: &str, volid: &str, data: Blob) -> Result<()> {
        let storage = split_volid(volid)?.0;
        let replaced = self.find(node, volid).map_or(0, Volume::used);
        if data.len() > self.available(node, storage).saturating_add(replaced) {
            fail!("No space left on device");
        }
        let volume = Volume::file(volid, self.parse(volid)?, data);
        self.shelf(node, storage)?.insert(volid.to_owned(), volume);
        Ok(())
    }

    /// How many bytes the storage's volumes take, as `node` sees it.
    pub fn used(&self, node: &str, storage: &str) -> u64 {
        self.list(node, storage).map(Volume::used).fold(0, u64::saturating_add)
    }

    /// How many bytes are free, as `node` sees it; zero for an unknown storage.
    pub fn available(&self, node: &str, storage: &str) -> u64 {
        self.config(storage).map_or(0, |config| config.capacity.saturating_sub(self.used(node, storage)))
    }

    /// Where a volume is in its node's file system.
    pub fn path(&self, volid: &str) -> Result<String> {
        Ok(self.config(split_volid(volid)?.0)?.path_of(&self.parse(volid)?))
    }

    /// The file storages that `node` can use.
    fn mounted(&self, node: &str) -> impl Iterator<Item = &StorageConfig> {
        self.configs.values().filter(move |config| config.kind.holds_files() && self.usable(node, &config.id).is_ok())
    }

    /// The directories that Proxmox has made on a node: one for each type of content that a file storage allows.
    pub fn directories(&self, node: &str) -> Vec<String> {
        let of = |config: &StorageConfig| -> Vec<String> {
            let allowed = config::DIRECTORIES.iter().filter(|(content, _)| config.allows(content));
            allowed.map(|(_, directory)| format!("{}/{directory}", config.option("path"))).collect()
        };
        self.mounted(node).flat_map(of).collect()
    }

    /// The ID that a file at `path` would have, if it would be a volume.
    pub fn volid_at(&self, node: &str, path: &str) -> Option<String> {
        let on = |config: &StorageConfig| {
            let inside = path.strip_prefix(config.option("path"))?.strip_prefix('/')?;
            config::DIRECTORIES.iter().find_map(|(content, directory)| {
                let name = inside.strip_prefix(directory)?.strip_prefix('/')?;
                let prefix = if *content == "images" { String::new() } else { format!("{content}/") };
                Some(format!("{}:{prefix}{name}", config.id))
            })
        };
        self.mounted(node).filter_map(on).find(|volid| self.parse(volid).is_ok())
    }

    /// Whether the caller may use a volume, or a path, in the guest `vmid`.
    pub fn check_access(&self, access: &Access, caller: &Caller, vmid: Option<u32>, volid: &str) -> Result<()> {
        let Ok((storage, _)) = split_volid(volid) else {
            if caller.is_root() {
                return Ok(());
            }
            fail!("Only root can pass arbitrary filesystem paths. at /usr/share/perl5/PVE/Storage.pm line 651.");
        };
        let (name, path) = (self.parse(volid)?, format!("/storage/{storage}"));
        let both = |on_storage, owner: u32, on_guest| {
            access.check(caller, &path, &[on_storage])?;
            access.check(caller, &format!("/vms/{owner}"), &[on_guest])
        };
        match (name.content, name.owner) {
            _ if access.allows(caller, &path, "Datastore.Allocate") => Ok(()),
            ("iso" | "vztmpl" | "import", _) => {
                access.check_any(caller, &path, &["Datastore.AllocateSpace", "Datastore.Audit"])
            }
            (_, Some(owner)) if vmid == Some(owner) => Ok(()),
            ("backup", Some(owner)) => both("Datastore.AllocateSpace", owner, "VM.Backup"),
            (_, Some(owner)) => both("Datastore.Audit", owner, "VM.Config.Disk"),
            (_, None) => fail!("missing privileges to access {volid}"),
        }
    }
}

fn no_such_volume(volid: &str) -> ApiError {
    ApiError::failed(format!("volume {volid} does not exist"))
}
