//! A volume, and what its name says.

use std::time::Instant;

use super::{Blob, StorageKind};
use crate::cluster::now;
use crate::schema::{formats, matches};
use crate::{ApiError, Result};

/// A disk or a file on a storage.
#[derive(Debug, Clone)]
pub struct Volume {
    /// Its ID, as `storage:name`.
    pub volid: String,
    /// `images`, `rootdir`, `iso`, `vztmpl`, `import`, `snippets` or `backup`.
    pub content: &'static str,
    /// Such as `raw`, `qcow2` or `iso`.
    pub format: String,
    /// In bytes: of a disk as its guest sees it, of a file as it is stored.
    pub size: u64,
    /// The vmid in its name, if that has one.
    pub owner: Option<u32>,
    /// The base of a linked clone, also where the name does not show it.
    pub parent: Option<String>,
    /// The bytes of a file; for a disk, those of the image that it was made from.
    pub data: Option<Blob>,
    /// Stays with a disk through renames, moves and migrations.
    pub disk_id: u32,
    /// Stays with its data, and so is also that of every copy and clone.
    pub content_id: u32,
    /// When it was made, in seconds since the epoch.
    pub ctime: u64,
    /// The permission bits of a file.
    pub mode: u32,
    pub(super) written: Instant,
}

impl Volume {
    pub(super) fn new(volid: &str, name: VolumeName, size: u64) -> Self {
        Self {
            volid: volid.to_owned(),
            content: name.content,
            format: name.format,
            size,
            owner: name.owner,
            parent: None,
            data: None,
            disk_id: fastrand::u32(..),
            content_id: fastrand::u32(..),
            ctime: now(),
            mode: 0o644,
            written: Instant::now(),
        }
    }

    pub(super) fn file(volid: &str, name: VolumeName, data: Blob) -> Self {
        let size = data.len();
        Self { data: Some(data), ..Self::new(volid, name, size) }
    }

    /// Whether it is a VM's disk or a container's file system.
    pub fn is_disk(&self) -> bool {
        matches!(self.content, "images" | "rootdir")
    }

    /// The size of a disk that is imported from this volume.
    pub fn virtual_size(&self) -> u64 {
        self.data.as_ref().filter(|_| !self.is_disk()).map_or(self.size, Blob::virtual_size)
    }

    pub(super) fn used(&self) -> u64 {
        if self.parent.is_some() { 0 } else { self.size }
    }
}

/// Splits `<storage>:<name>`.
pub fn split_volid(volid: &str) -> Result<(&str, &str)> {
    formats::volume_id(volid).map_err(ApiError::failed)?;
    Ok(volid.split_once(':').unwrap_or_default())
}

/// What can be told of a volume from its name alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VolumeName {
    /// The content type, as in [`Volume::content`].
    pub content: &'static str,
    /// Such as `raw`, `qcow2` or `iso`.
    pub format: String,
    /// The vmid in the name, if it has one.
    pub owner: Option<u32>,
    /// Whether it is a template's disk.
    pub is_base: bool,
    /// The name of the base, if this is a linked clone whose name shows it.
    pub base: Option<String>,
    /// The name without its base or its content type.
    pub leaf: String,
}

/// The file names that each type of content has.
const FILES: &[(&str, &str)] = &[
    ("iso", r"(?i)[^/]+\.(iso|img)"),
    ("vztmpl", r"(?i)[^/]+\.tar(\.(gz|xz|zst|bz2))?"),
    ("import", r"[\w.+=-]+\.(ova|ovf|qcow2|raw|vmdk)"),
    ("snippets", "[^/]+"),
    ("backup", r"[^/]+\.(tgz|(tar|vma)(\.(gz|lzo|zst|bz2))?)"),
];

impl VolumeName {
    pub(super) fn parse(kind: StorageKind, name: &str) -> Result<Self> {
        let (parsed, label) = match kind {
            StorageKind::Lvm if name.ends_with(".qcow2") => {
                (Self::block(name).map(|name| Self { format: "qcow2".to_owned(), ..name }), "lvm")
            }
            StorageKind::Lvm | StorageKind::LvmThin => (Self::block(name).filter(|name| name.base.is_none()), "lvm"),
            StorageKind::ZfsPool => (Self::block(name), "zfs"),
            StorageKind::Rbd => (Self::block(name), "rbd"),
            _ => (Self::image_file(name).or_else(|| Self::other_file(name)), "directory"),
        };
        parsed.ok_or_else(|| ApiError::failed(format!("unable to parse {label} volume name '{name}'")))
    }

    pub(super) fn of_lun(name: &str) -> Result<Self> {
        if !matches(r"\d+\.\d+\.\d+\.[^/\s]+", name) {
            return Err(ApiError::failed(format!("unable to parse iscsi volume name '{name}'")));
        }
        Ok(Self {
            content: "images",
            format: "raw".to_owned(),
            owner: None,
            is_base: false,
            base: None,
            leaf: name.to_owned(),
        })
    }

    fn block(name: &str) -> Option<Self> {
        let (base, leaf) = name.split_once('/').map_or((None, name), |(base, leaf)| (Some(base), leaf));
        if !matches(r"((base|basevol)-\d+-[^\s/]+/)?(vm|base|subvol|basevol)-\d+-[^\s/]+", name) {
            return None;
        }
        let subvolume = leaf.starts_with("subvol-") || leaf.starts_with("basevol-");
        Some(Self {
            content: if subvolume { "rootdir" } else { "images" },
            format: if subvolume { "subvol" } else { "raw" }.to_owned(),
            owner: Some(leaf.split('-').nth(1)?.parse().ok()?),
            is_base: leaf.starts_with("base"),
            base: base.map(str::to_owned),
            leaf: leaf.to_owned(),
        })
    }

    fn image_file(name: &str) -> Option<Self> {
        if !matches(r"(\d+/[^\s/]+/)?\d+/[^\s/]+\.(raw|qcow2|vmdk|subvol)", name) {
            return None;
        }
        let mut parts = name.rsplitn(3, '/');
        let (file, owner, base) = (parts.next()?, parts.next()?, parts.next());
        Some(Self {
            content: if file.ends_with(".subvol") { "rootdir" } else { "images" },
            format: file.rsplit('.').next()?.to_owned(),
            owner: Some(owner.parse().ok()?),
            is_base: file.starts_with("base"),
            base: base.map(str::to_owned),
            leaf: format!("{owner}/{file}"),
        })
    }

    fn other_file(name: &str) -> Option<Self> {
        let (directory, file) = name.split_once('/')?;
        let (content, _) = FILES.iter().find(|(content, pattern)| *content == directory && matches(pattern, file))?;
        let extension = file.rsplit('.').next()?;
        let format = match *content {
            "iso" => "iso".to_owned(),
            "snippets" => "snippet".to_owned(),
            "vztmpl" if extension != "tar" => format!("t{extension}"),
            "backup" => file.find(".vma").or(file.find(".tar")).map_or(extension, |at| &file[at + 1..]).to_owned(),
            _ => extension.to_owned(),
        };
        let owner = file.strip_prefix("vzdump-").filter(|_| *content == "backup");
        let owner = owner.and_then(|rest| rest.split('-').nth(1)?.parse().ok());
        Some(Self { content, format, owner, is_base: false, base: None, leaf: file.to_owned() })
    }
}
