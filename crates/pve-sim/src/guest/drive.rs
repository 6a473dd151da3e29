//! A VM's drives and a container's mount points.

use std::fmt;

use super::config::{Section, family, main_option};
use super::{Config, GuestKind};
use crate::schema::{Props, format_size, matches, parse_props, parse_size};
use crate::storage::{StorageKind, split_volid};
use crate::{ApiError, Result, State, Version};

const DRIVE_FAMILIES: &[&str] =
    &["ide", "sata", "scsi", "virtio", "efidisk", "tpmstate", "rootfs", "mp", "unused", "vmstate"];

/// The value of a key such as `scsi0` or `mp0`.
#[derive(Clone, Debug, Default)]
pub struct Drive {
    /// A volume ID, a path, `none`, or a request for a new volume such as `local-lvm:8`.
    pub volume: String,
    /// The other sub-keys, such as `size` and `discard`.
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

    /// Whether it asks for a new disk or cloud-init image, rather than naming one that exists.
    pub fn is_to_be_made(&self) -> bool {
        self.requested_size().is_some() || self.volume.ends_with(":cloudinit")
    }

    /// The value of a sub-key.
    pub fn get(&self, option: &str) -> Option<&str> {
        self.options.get(option).map(String::as_str)
    }

    /// Sets a sub-key.
    pub fn set(&mut self, option: &str, value: impl Into<String>) {
        self.options.insert(option.to_owned(), value.into());
    }

    /// Sets the `size` sub-key, in the unit that Proxmox would write.
    pub fn set_size(&mut self, bytes: u64) {
        self.set("size", format_size(bytes));
    }

    /// The `size` sub-key in bytes, or zero without one.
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

    /// Whether it has `media=cdrom`.
    pub fn is_cdrom(&self) -> bool {
        self.get("media") == Some("cdrom")
    }

    /// Whether its volume is named like a cloud-init image.
    pub fn is_cloud_init(&self) -> bool {
        matches(r".*[:/](vm-\d+-)?cloudinit(\.(raw|qcow2|vmdk))?", &self.volume)
    }

    /// A CD-ROM drive other than the one for cloud-init.
    pub fn is_removable(&self) -> bool {
        self.is_cdrom() && !self.is_cloud_init()
    }

    /// Whether the volume's name says that it belongs to this guest.
    pub fn is_owned_by(&self, state: &State, vmid: u32) -> bool {
        state.storage.parse(&self.volume).is_ok_and(|name| name.owner == Some(vmid))
    }

    /// Whether its volume is on a shared storage.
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

/// Whether a configuration key is of a family that holds volumes.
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

/// Whether the drive's storage and format support snapshots.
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
