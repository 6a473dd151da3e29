//! The definition of a storage.

use std::collections::{BTreeMap, BTreeSet};

use super::VolumeName;

pub(super) const ALL_CONTENT: &[&str] = &["backup", "images", "import", "iso", "rootdir", "snippets", "vztmpl"];
const DISK_CONTENT: &[&str] = &["images", "rootdir"];

/// The directory of each type of content on a file storage.
pub(super) const DIRECTORIES: &[(&str, &str)] = &[
    ("backup", "dump"),
    ("images", "images"),
    ("import", "import"),
    ("iso", "template/iso"),
    ("snippets", "snippets"),
    ("vztmpl", "template/cache"),
];

/// The type of a storage, which decides what it can hold and how its volumes are named.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StorageKind {
    /// A directory on the node.
    Dir,
    /// An NFS export.
    Nfs,
    /// An SMB share.
    Cifs,
    /// An LVM volume group.
    Lvm,
    /// An LVM thin pool.
    LvmThin,
    /// A ZFS pool or dataset.
    ZfsPool,
    /// A Ceph block pool.
    Rbd,
    /// A datastore of a Proxmox Backup Server.
    Pbs,
}

impl StorageKind {
    /// The type as `storage.cfg` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dir => "dir",
            Self::Nfs => "nfs",
            Self::Cifs => "cifs",
            Self::Lvm => "lvm",
            Self::LvmThin => "lvmthin",
            Self::ZfsPool => "zfspool",
            Self::Rbd => "rbd",
            Self::Pbs => "pbs",
        }
    }

    /// Whether its volumes are files in a directory.
    pub fn holds_files(self) -> bool {
        matches!(self, Self::Dir | Self::Nfs | Self::Cifs)
    }

    /// Whether a template's disks become `base-` volumes that clones can link to.
    pub fn has_bases(self) -> bool {
        self != Self::Lvm
    }

    /// The formats that a disk can have. The first is the default.
    pub fn formats(self) -> &'static [&'static str] {
        match self {
            Self::Dir | Self::Nfs | Self::Cifs => &["raw", "qcow2", "vmdk", "subvol"],
            Self::ZfsPool => &["raw", "subvol"],
            Self::Lvm | Self::LvmThin | Self::Rbd => &["raw"],
            Self::Pbs => &[],
        }
    }

    /// The size that a disk really gets.
    pub(super) fn round_up(self, size: u64) -> u64 {
        let unit: u64 = match self {
            Self::Lvm | Self::LvmThin => 4 << 20,
            Self::ZfsPool | Self::Rbd => 1 << 20,
            Self::Dir | Self::Nfs | Self::Cifs | Self::Pbs => 1 << 10,
        };
        size.div_ceil(unit).saturating_mul(unit)
    }
}

/// One storage, as `storage.cfg` defines it.
#[derive(Debug, Clone)]
pub struct StorageConfig {
    /// Its name, with which each of its volume IDs begins.
    pub id: String,
    /// Its type.
    pub kind: StorageKind,
    /// The content types that it takes, such as `images` and `iso`.
    pub content: BTreeSet<String>,
    /// Whether all nodes see the same volumes. Otherwise each has its own.
    pub shared: bool,
    /// Whether it is switched off on every node.
    pub disabled: bool,
    /// The nodes that have it; empty for all.
    pub nodes: BTreeSet<String>,
    /// In bytes, on each node.
    pub capacity: u64,
    /// The keys that belong to its type, such as `path` and `vgname`.
    pub options: BTreeMap<String, String>,
}

impl StorageConfig {
    /// A storage with every type of content that its kind can hold.
    pub fn new(id: &str, kind: StorageKind) -> Self {
        let content = match kind {
            StorageKind::Pbs => &["backup"],
            _ if kind.holds_files() => ALL_CONTENT,
            _ => DISK_CONTENT,
        };
        let path = if id == "local" { "/var/lib/vz".to_owned() } else { format!("/mnt/pve/{id}") };
        let options: &[(&str, &str)] = match kind {
            StorageKind::Dir => &[("path", &path)],
            StorageKind::Nfs => &[("path", &path), ("server", "192.0.2.20"), ("export", "/export")],
            StorageKind::Cifs => &[("path", &path), ("server", "192.0.2.20"), ("share", "pve")],
            StorageKind::Lvm => &[("vgname", id)],
            StorageKind::LvmThin => &[("vgname", "pve"), ("thinpool", "data")],
            StorageKind::ZfsPool => &[("pool", "rpool/data")],
            StorageKind::Rbd => &[("pool", id)],
            StorageKind::Pbs => &[("server", "192.0.2.21"), ("datastore", id)],
        };
        Self {
            id: id.to_owned(),
            kind,
            content: content.iter().map(ToString::to_string).collect(),
            shared: matches!(kind, StorageKind::Nfs | StorageKind::Cifs | StorageKind::Rbd | StorageKind::Pbs),
            disabled: false,
            nodes: BTreeSet::new(),
            capacity: 100 << 40,
            options: options.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
        }
    }

    /// The formats that its disks can have. The first is the default.
    pub(crate) fn formats(&self) -> &'static [&'static str] {
        let has_chains = self.kind == StorageKind::Lvm && self.option("snapshot-as-volume-chain") == "1";
        if has_chains { &["qcow2", "raw"] } else { self.kind.formats() }
    }

    pub(crate) fn default_format(&self) -> &'static str {
        self.formats().first().unwrap_or(&"raw")
    }

    /// Whether it is defined for this node, disabled or not.
    pub fn is_on(&self, node: &str) -> bool {
        self.nodes.is_empty() || self.nodes.contains(node)
    }

    /// Whether it takes this content type.
    pub fn allows(&self, content: &str) -> bool {
        self.content.contains(content)
    }

    /// The value of a key that belongs to its type; empty if it is not set.
    pub fn option(&self, key: &str) -> &str {
        self.options.get(key).map_or("", String::as_str)
    }

    pub(super) fn path_of(&self, name: &VolumeName) -> String {
        let leaf = &name.leaf;
        match self.kind {
            StorageKind::Lvm | StorageKind::LvmThin => format!("/dev/{}/{leaf}", self.option("vgname")),
            StorageKind::ZfsPool if name.format == "subvol" => format!("/{}/{leaf}", self.option("pool")),
            StorageKind::ZfsPool => format!("/dev/zvol/{}/{leaf}", self.option("pool")),
            StorageKind::Pbs => format!("pbs://{}:{}/{leaf}", self.option("server"), self.option("datastore")),
            StorageKind::Rbd => format!("rbd:{}/{leaf}", self.option("pool")),
            StorageKind::Dir | StorageKind::Nfs | StorageKind::Cifs => {
                let directory = DIRECTORIES.iter().find(|(content, _)| *content == name.content);
                format!("{}/{}/{leaf}", self.option("path"), directory.map_or("images", |(_, directory)| directory))
            }
        }
    }
}

pub(super) fn standard() -> [StorageConfig; 4] {
    [
        StorageConfig::new("local", StorageKind::Dir),
        StorageConfig::new("local-lvm", StorageKind::LvmThin),
        StorageConfig::new("local-zfs", StorageKind::ZfsPool),
        StorageConfig::new("shared", StorageKind::Nfs),
    ]
}
