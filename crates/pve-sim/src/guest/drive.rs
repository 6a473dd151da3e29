//! A VM's drives and a container's mount points, and the work on their volumes.

use std::fmt;

use super::config::{Section, family, main_option};
use super::{Config, GuestKind, Id};
use crate::schema::{Props, format_size, matches, parse_props, parse_size};
use crate::storage::{NewDisk, StorageKind, split_volid};
use crate::{ApiError, Cluster, Result, State, Version};

const DRIVE_FAMILIES: &[&str] =
    &["ide", "sata", "scsi", "virtio", "efidisk", "tpmstate", "rootfs", "mp", "unused", "vmstate"];

#[derive(Clone, Debug, Default)]
pub struct Drive {
    pub volume: String,
    pub options: Props,
}

impl Drive {
    /// Reads a value that was checked when it was stored.
    pub fn parse(text: &str) -> Self {
        let pairs = text.split(',').filter_map(|part| part.split_once('=')).filter(|(key, _)| *key != "volume");
        Self {
            volume: main_option(text, "volume").unwrap_or_default().to_owned(),
            options: pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        }
    }

    /// Reads a value from a request, whose aliases and flags may be spelled in several ways.
    pub fn checked(kind: GuestKind, key: &str, text: &str, version: Version) -> Result<Self> {
        let format = kind.key(key).ok_or_else(|| ApiError::param(key, "unable to parse drive options"))?.kind;
        let mut options = parse_props(format, text, version).map_err(|problem| ApiError::param(key, problem))?;
        let volume = options.remove(kind.pick("file", "volume")).unwrap_or_default();
        Ok(Self { volume, options })
    }

    pub fn is_to_be_made(&self) -> bool {
        self.requested_size().is_some() || self.volume.ends_with(":cloudinit")
    }

    pub fn get(&self, option: &str) -> Option<&str> {
        self.options.get(option).map(String::as_str)
    }

    pub fn set(&mut self, option: &str, value: impl Into<String>) {
        self.options.insert(option.to_owned(), value.into());
    }

    pub fn set_size(&mut self, bytes: u64) {
        self.set("size", format_size(bytes));
    }

    pub fn size(&self) -> u64 {
        self.get("size").and_then(parse_size).unwrap_or_default()
    }

    /// `None` for a path, an empty CD-ROM drive and the host's drive.
    pub fn storage(&self) -> Option<&str> {
        split_volid(&self.volume).ok().map(|(storage, _)| storage)
    }

    /// The bytes that `<storage>:<GiB>` asks for.
    pub fn requested_size(&self) -> Option<u64> {
        let amount = self.volume.split_once(':').map_or(self.volume.as_str(), |(_, amount)| amount);
        matches(r"\d+(\.\d+)?", amount).then(|| parse_size(&format!("{amount}G"))).flatten()
    }

    pub fn is_cdrom(&self) -> bool {
        self.get("media") == Some("cdrom")
    }

    pub fn is_cloud_init(&self) -> bool {
        matches(r".*[:/](vm-\d+-)?cloudinit(\.(raw|qcow2|vmdk))?", &self.volume)
    }

    /// A CD-ROM drive other than the one for cloud-init.
    pub fn is_removable(&self) -> bool {
        self.is_cdrom() && !self.is_cloud_init()
    }

    pub fn is_owned_by(&self, state: &State, vmid: u32) -> bool {
        state.storage.parse(&self.volume).is_ok_and(|name| name.owner == Some(vmid))
    }

    pub fn is_shared(&self, state: &State) -> bool {
        self.storage().is_some_and(|storage| state.storage.config(storage).is_ok_and(|config| config.shared))
    }

    /// This drive with another volume in it.
    pub fn holding(&self, state: &State, node: &str, volume: &str) -> Result<Self> {
        let mut drive = Self { volume: volume.to_owned(), ..self.clone() };
        drive.options.remove("format");
        drive.set_size(state.storage.get(node, volume)?.size);
        Ok(drive)
    }

    /// The value to store under `key`: an `unusedN` has no options.
    pub fn text_for(&self, key: &str) -> String {
        if family(key) == "unused" { self.volume.clone() } else { self.to_string() }
    }
}

/// The volume, then a mount point's path, then the rest sorted.
impl fmt::Display for Drive {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.volume)?;
        let rest = self.options.iter().filter(|(key, _)| *key != "mp");
        self.options
            .get_key_value("mp")
            .into_iter()
            .chain(rest)
            .try_for_each(|(key, value)| write!(out, ",{key}={value}"))
    }
}

pub fn is_drive(key: &str) -> bool {
    DRIVE_FAMILIES.contains(&family(key))
}

/// Every key that names a volume, sorted as text.
pub fn drives(section: &Section) -> impl Iterator<Item = (&str, Drive)> {
    section.iter().filter(|(key, _)| is_drive(key)).map(|(key, value)| (key.as_str(), Drive::parse(value)))
}

/// Whether a snapshot, or a key other than `except`, has the volume.
pub fn is_used_elsewhere(config: &Config, except: &str, volume: &str) -> bool {
    let in_force = drives(&config.current).filter(|(key, _)| *key != except);
    in_force.chain(config.snapshots.values().flat_map(drives)).any(|(_, drive)| drive.volume == volume)
}

pub fn can_snapshot(state: &State, drive: &Drive) -> bool {
    let kind = drive.storage().and_then(|storage| state.storage.config(storage).ok()).map(|config| config.kind);
    match kind {
        Some(kind) if kind.holds_files() => drive.volume.ends_with(".qcow2"),
        Some(StorageKind::Lvm) | None => false,
        Some(_) => true,
    }
}

/// The size that `size=[+]<amount>` asks of a volume.
pub fn size_after(request: &str, size: u64) -> u64 {
    let amount = parse_size(request.trim_start_matches('+')).unwrap_or_default();
    if request.starts_with('+') { size.saturating_add(amount) } else { amount }
}

/// The format that a copy gets: the one asked for, else the source's, if the storage has it.
pub fn copy_format(state: &State, id: &Id, source: &str, storage: &str, wanted: Option<&str>) -> Result<String> {
    let (kind, own) = (state.storage.config(storage)?.kind, state.storage.parse(source)?.format);
    let format = wanted.unwrap_or(&own);
    Ok(match id.kind {
        super::GuestKind::Lxc if kind == StorageKind::ZfsPool => "subvol",
        super::GuestKind::Qemu if kind.formats().contains(&format) => format,
        _ => "raw",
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
