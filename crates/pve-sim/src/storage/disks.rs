//! Making, linking, renaming and freeing disks, under the names that each type of storage gives them.

use super::{StorageKind, Storages, Volume, split_volid};
use crate::{Result, fail};

/// A disk to allocate.
#[derive(Debug, Clone, Copy, Default)]
pub struct NewDisk<'a> {
    /// The ID of the storage to put it on.
    pub storage: &'a str,
    /// The vmid that goes into its name.
    pub owner: u32,
    /// In bytes. The storage may round it up.
    pub size: u64,
    /// Defaults to `raw`.
    pub format: Option<&'a str>,
    /// Such as `vm-100-cloudinit`, with its extension on a file storage. Defaults to the lowest free `disk-<n>`.
    pub name: Option<&'a str>,
}

impl Storages {
    /// Allocates an empty disk and returns its ID. It does not check the storage's content types.
    pub fn alloc(&mut self, node: &str, disk: NewDisk) -> Result<String> {
        let NewDisk { storage, owner, .. } = disk;
        let config = self.usable(node, storage)?;
        if config.has_luns() {
            fail!("can't allocate space in iscsi storage");
        }
        let (kind, format) = (config.kind, disk.format.unwrap_or("raw"));
        if !config.formats().contains(&format) {
            fail!("unsupported format '{format}'");
        }
        let leaf = match disk.name {
            None => self.free_name(node, storage, owner, format)?,
            Some(name) if kind.holds_files() => match name.rsplit_once('.') {
                Some((_, extension)) if extension == format => format!("{owner}/{name}"),
                Some((_, extension)) if kind.formats().contains(&extension) => {
                    fail!("illegal name '{name}' - wrong extension for format ('{extension} != {format}')")
                }
                _ => fail!("unable to parse volume filename '{name}'"),
            },
            Some(name) if kind == StorageKind::Lvm && name.ends_with(".qcow2") != (format == "qcow2") => {
                let better = name.strip_suffix(".qcow2").map_or(format!("{name}.qcow2"), str::to_owned);
                fail!("volume name '{name}' does not match requested format '{format}' (did you mean '{better}'?)")
            }
            Some(name) if name.starts_with(&format!("{}-{owner}-", prefix(format))) => name.to_owned(),
            Some(name) => fail!("illegal name '{name}' - should be '{}-{owner}-*'", prefix(format)),
        };
        let (volid, size) = (format!("{storage}:{leaf}"), kind.round_up(disk.size));
        if self.find(node, &volid).is_some() {
            return self.refuse_duplicate(&volid);
        }
        self.check_space(node, &volid, size)?;
        let volume = Volume::new(&volid, self.parse(&volid)?, size);
        self.shelf(node, storage)?.insert(volid.clone(), volume);
        Ok(volid)
    }

    fn refuse_duplicate(&self, volid: &str) -> Result<String> {
        let (storage, name) = split_volid(volid)?;
        let config = self.config(storage)?;
        let (group, pool) = (config.option("vgname"), config.option("pool"));
        match config.kind {
            StorageKind::Lvm | StorageKind::LvmThin => fail!(
                "lvcreate '{group}/{name}' error:   Logical Volume \"{name}\" already exists in volume group \"{group}\""
            ),
            StorageKind::ZfsPool => fail!("zfs error: cannot create '{pool}/{name}': dataset already exists"),
            StorageKind::Rbd => fail!("rbd create '{name}' error: rbd: create error: (17) File exists"),
            _ => fail!("disk image '{}' already exists", self.path(volid)?),
        }
    }

    fn check_space(&self, node: &str, volid: &str, bytes: u64) -> Result<()> {
        let (storage, name) = split_volid(volid)?;
        let config = self.config(storage)?;
        match config.kind {
            _ if bytes <= self.available(node, storage) => Ok(()),
            StorageKind::Lvm | StorageKind::LvmThin => {
                fail!("lvcreate '{}/{name}' error:   Insufficient free space", config.option("vgname"))
            }
            StorageKind::ZfsPool => fail!("zfs error: cannot create '{}/{name}': out of space", config.option("pool")),
            _ => fail!("unable to create image: No space left on device"),
        }
    }

    fn free_name(&self, node: &str, storage: &str, owner: u32, format: &str) -> Result<String> {
        let marker = format!("-{owner}-disk-");
        let number =
            |volume: &Volume| volume.volid.rsplit('/').next()?.split_once(&marker)?.1.split('.').next()?.parse().ok();
        let taken: Vec<usize> = self.list(node, storage).filter_map(number).collect();
        let number = (0..).find(|number| !taken.contains(number)).unwrap_or_default();
        let name = format!("{}{marker}{number}", prefix(format));
        Ok(match format {
            _ if self.config(storage)?.kind.holds_files() => format!("{owner}/{name}.{format}"),
            "qcow2" => format!("{name}.{format}"),
            _ => name,
        })
    }

    /// A full copy of `source` on `node`, as `disk` on `target_node`. The size is the source's, whatever `disk` says.
    pub fn copy(&mut self, node: &str, source: &str, target_node: &str, disk: NewDisk) -> Result<String> {
        let source = self.get(node, source)?.clone();
        let volid = self.alloc(target_node, NewDisk { size: source.virtual_size(), ..disk })?;
        let copy = self.get_mut(target_node, &volid)?;
        (copy.data, copy.content_id) = (source.data, source.content_id);
        Ok(volid)
    }

    /// Whether [`Storages::link`] can clone this volume.
    pub fn can_link(&self, volid: &str) -> bool {
        self.parse(volid).is_ok_and(|name| name.is_base)
    }

    /// Makes a linked clone of a template's disk for the guest `owner`.
    pub fn link(&mut self, node: &str, base: &str, owner: u32) -> Result<String> {
        let (source, name) = (self.get(node, base)?.clone(), self.parse(base)?);
        if !name.is_base {
            fail!("clone_image only works on base images");
        }
        let storage = split_volid(base)?.0;
        let kind = self.config(storage)?.kind;
        let leaf = self.free_name(node, storage, owner, if kind.holds_files() { "qcow2" } else { &source.format })?;
        let volid = match kind {
            StorageKind::LvmThin => format!("{storage}:{leaf}"),
            _ => format!("{storage}:{}/{leaf}", name.leaf),
        };
        let empty = Volume::new(&volid, self.parse(&volid)?, source.size);
        let Volume { data, content, content_id, .. } = source;
        let clone = Volume { parent: Some(base.to_owned()), data, content, content_id, ..empty };
        self.shelf(node, storage)?.insert(volid.clone(), clone);
        Ok(volid)
    }

    /// Turns a disk into a template's disk, and returns its new ID. Thick LVM and a base keep their names.
    pub fn make_base(&mut self, node: &str, volid: &str) -> Result<String> {
        let (storage, name) = (split_volid(volid)?.0, self.parse(volid)?);
        if name.is_base || !self.config(storage)?.kind.has_bases() {
            return Ok(volid.to_owned());
        }
        let leaf = name.leaf.replacen("vm-", "base-", 1).replacen("subvol-", "basevol-", 1);
        self.rename(node, volid, name.base, &leaf)
    }

    /// Gives a disk to another guest on the same storage, and returns its new ID.
    pub fn reassign(&mut self, node: &str, volid: &str, owner: u32) -> Result<String> {
        let name = self.parse(volid)?;
        let leaf = self.free_name(node, split_volid(volid)?.0, owner, &name.format)?;
        self.rename(node, volid, name.base, &leaf)
    }

    fn rename(&mut self, node: &str, volid: &str, base: Option<String>, leaf: &str) -> Result<String> {
        let storage = split_volid(volid)?.0;
        let renamed = format!("{storage}:{}{leaf}", base.map(|base| base + "/").unwrap_or_default());
        if renamed != volid && self.find(node, &renamed).is_some() {
            return self.refuse_duplicate(&renamed);
        }
        let volume =
            Volume { volid: renamed.clone(), owner: self.parse(&renamed)?.owner, ..self.get(node, volid)?.clone() };
        let shelf = self.shelf(node, storage)?;
        shelf.remove(volid);
        shelf.insert(renamed.clone(), volume);
        Ok(renamed)
    }

    /// Grows a disk, and returns the size that it really has.
    pub fn resize(&mut self, node: &str, volid: &str, size: u64) -> Result<u64> {
        let size = self.config(split_volid(volid)?.0)?.kind.round_up(size);
        self.check_space(node, volid, size.saturating_sub(self.get(node, volid)?.size))?;
        self.get_mut(node, volid)?.size = size;
        Ok(size)
    }

    /// Whether linked clones depend on this volume. On LVM-thin they never do.
    pub fn is_base_in_use(&self, node: &str, volid: &str) -> bool {
        let shows_base = |clone: &Volume| self.parse(&clone.volid).is_ok_and(|name| name.base.is_some());
        split_volid(volid).is_ok_and(|(storage, _)| {
            self.list(node, storage).any(|clone| clone.parent.as_deref() == Some(volid) && shows_base(clone))
        })
    }

    /// Removes a volume, whether or not a guest uses it. One that is missing is an error only on thick LVM and RBD.
    pub fn free(&mut self, node: &str, volid: &str) -> Result<()> {
        let (storage, name) = split_volid(volid)?;
        self.parse(volid)?;
        if self.config(storage)?.has_luns() {
            fail!("can't free space in iscsi storage");
        }
        if self.is_base_in_use(node, volid) {
            fail!("base volume '{name}' is still in use by linked clones");
        }
        match (self.shelf(node, storage)?.remove(volid), self.config(storage)?.kind) {
            (None, StorageKind::Lvm) => fail!("Failed to find logical volume \"{storage}/{name}\""),
            (None, StorageKind::Rbd) => {
                fail!("rbd error: rbd: error opening image {name}: (2) No such file or directory")
            }
            _ => Ok(()),
        }
    }
}

fn prefix(format: &str) -> &'static str {
    if format == "subvol" { "subvol" } else { "vm" }
}
