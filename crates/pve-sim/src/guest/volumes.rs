//! Making, copying and moving the volumes behind a guest's drives.

use super::config::family;
use super::drive::{Drive, drives};
use super::{GuestKind, Id};
use crate::storage::{NewDisk, StorageKind, split_volid};
use crate::{Cluster, Result, State};

/// The format that a copy gets: the one asked for, else the source's, if the storage has it.
pub fn copy_format(state: &State, id: &Id, source: &str, storage: &str, wanted: Option<&str>) -> Result<String> {
    let (config, own) = (state.storage.config(storage)?, state.storage.parse(source)?.format);
    let format = wanted.unwrap_or(&own);
    Ok(match id.kind {
        GuestKind::Lxc if config.kind == StorageKind::ZfsPool => "subvol",
        GuestKind::Qemu if config.formats().contains(&format) => format,
        GuestKind::Qemu => config.default_format(),
        GuestKind::Lxc => "raw",
    }
    .to_owned())
}

/// Makes the volumes of one operation, and frees them again unless it is told to keep them.
pub struct NewVolumes {
    cluster: Cluster,
    /// The guest that gets them, on the node where they are made.
    owner: Id,
    made: Vec<String>,
}

impl NewVolumes {
    pub fn new(cluster: &Cluster, owner: &Id) -> Self {
        Self { cluster: cluster.clone(), owner: owner.clone(), made: Vec::new() }
    }

    /// Runs `make` under the storage's lock; it returns the ID of a new volume.
    pub async fn make(&mut self, storage: &str, make: impl FnOnce(&mut State) -> Result<String>) -> Result<String> {
        let _lock = self.cluster.lock_storage(&self.owner.node, storage).await?;
        let mut state = self.cluster.state();
        let volid = make(&mut state)?;
        let volume = state.storage.get_mut(&self.owner.node, &volid)?;
        volume.content = self.owner.kind.content();
        self.made.push(volid.clone());
        Ok(volid)
    }

    /// A full copy of a drive, on `storage` or beside its source. A cloud-init drive comes out empty.
    pub async fn copy(&mut self, drive: &Drive, storage: Option<&str>, format: Option<&str>) -> Result<Drive> {
        let storage = storage.map_or_else(|| split_volid(&drive.volume).map(|(storage, _)| storage), Ok)?;
        let id = self.owner.clone();
        let copy = |state: &mut State| {
            let format = copy_format(state, &id, &drive.volume, storage, format)?;
            let disk = NewDisk { storage, owner: id.vmid, format: Some(&format), ..NewDisk::default() };
            if drive.is_cloud_init() {
                return alloc_cloud_init(state, &id, storage, &format);
            }
            state.storage.copy(&id.node, &drive.volume, &id.node, disk)
        };
        let volid = self.make(storage, copy).await?;
        self.cluster.with(|state| drive.holding(state, &id.node, &volid))
    }

    pub async fn link(&mut self, drive: &Drive) -> Result<Drive> {
        let (id, storage) = (self.owner.clone(), split_volid(&drive.volume)?.0);
        let volid = self.make(storage, |state| state.storage.link(&id.node, &drive.volume, id.vmid)).await?;
        self.cluster.with(|state| drive.holding(state, &id.node, &volid))
    }

    /// Passes `outcome` on, having freed the volumes if it is a failure.
    pub fn keep_if_ok<T>(self, outcome: Result<T>) -> Result<T> {
        if outcome.is_err() {
            let mut state = self.cluster.state();
            for volid in &self.made {
                // The first failure is the one to report.
                state.storage.free(&self.owner.node, volid).ok();
            }
        }
        outcome
    }
}

pub fn alloc_cloud_init(state: &mut State, id: &Id, storage: &str, format: &str) -> Result<String> {
    let extension =
        if state.storage.config(storage)?.kind.holds_files() { format!(".{format}") } else { String::new() };
    let name = format!("vm-{}-cloudinit{extension}", id.vmid);
    let disk = NewDisk { storage, owner: id.vmid, size: 4 << 20, format: Some(format), name: Some(&name) };
    state.storage.alloc(&id.node, disk)
}

/// Moves the drive under `key` to another storage. The source becomes an `unusedN` or is freed.
pub async fn move_to_storage(
    cluster: &Cluster,
    id: &Id,
    key: &str,
    (storage, format): (&str, Option<&str>),
    delete_source: bool,
) -> Result<()> {
    let source = Drive::parse(cluster.with(|state| id.load(state))?.get(key).unwrap_or_default());
    let mut volumes = NewVolumes::new(cluster, id);
    let moved = volumes.copy(&source, Some(storage), format).await.and_then(|mut moved| {
        let state = &mut *cluster.state();
        let mut config = id.load(state)?;
        state.storage.get_mut(&id.node, &moved.volume)?.disk_id = state.storage.get(&id.node, &source.volume)?.disk_id;
        if config.flag("template") && !moved.is_cdrom() {
            moved.volume = state.storage.make_base(&id.node, &moved.volume)?;
        }
        config.set(key, moved.text_for(key));
        // A source that can't be freed is left behind, and the move still succeeds.
        if delete_source {
            state.storage.free(&id.node, &source.volume).ok();
        } else {
            config.add_unused(&source.volume);
        }
        id.save(state, config)
    });
    volumes.keep_if_ok(moved)
}

/// Turns a template's disks, or only the one named, into bases.
pub fn make_bases(state: &mut State, id: &Id, only: Option<&str>) -> Result<()> {
    for (key, mut drive) in drives(&id.load(state)?.current) {
        let is_disk = !drive.is_cdrom() && drive.storage().is_some() && family(key) != "unused";
        if is_disk && only.is_none_or(|only| only == key) {
            drive.volume = state.storage.make_base(&id.node, &drive.volume)?;
            id.edit(state, |config| config.set(key, drive.to_string()))?;
        }
    }
    Ok(())
}
