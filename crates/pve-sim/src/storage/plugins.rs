//! The types of storage that behave like one of the [`StorageKind`]s, under keys of their own.

use super::{StorageConfig, StorageKind};
use crate::section::SectionType;

pub struct Plugin {
    pub keys: SectionType,
    pub like: StorageKind,
    pub is_shared: bool,
    /// The content that it can hold, and what it holds if its definition names none.
    pub content: (&'static str, &'static str),
}

const fn plugin(
    name: &'static str,
    like: StorageKind,
    required: &'static str,
    optional: &'static str,
    content: (&'static str, &'static str),
) -> Plugin {
    Plugin {
        keys: SectionType { name, required, optional, fixed: "blocksize iscsiprovider path pool portal target" },
        like,
        is_shared: true,
        content,
    }
}

const FILES: &str = "backup images import iso rootdir snippets vztmpl";

#[rustfmt::skip]
const PLUGINS: &[Plugin] = &[
    Plugin { is_shared: false, ..plugin("btrfs", StorageKind::Dir, "path", "nodes disable content bwlimit shared prune-backups max-protected-backups format is_mountpoint nocow mkdir create-base-path create-subdirs preallocation", (FILES, "images,rootdir")) },
    plugin("cephfs", StorageKind::Nfs, "path", "nodes disable content bwlimit monhost subdir options username fuse keyring fs-name prune-backups max-protected-backups mkdir create-base-path create-subdirs", ("backup import iso snippets vztmpl", "backup")),
    plugin("esxi", StorageKind::Lvm, "server username", "nodes disable content password port skip-cert-verification", ("import", "import")),
    plugin("iscsi", StorageKind::Lvm, "portal target", "nodes disable content bwlimit", ("images none", "images")),
    plugin("iscsidirect", StorageKind::Lvm, "portal target", "nodes disable content bwlimit nowritecache", ("images none", "images")),
    plugin("zfs", StorageKind::ZfsPool, "portal target pool blocksize iscsiprovider", "nodes disable content bwlimit nowritecache sparse comstar_hg comstar_tg lio_tpg zfs-base-path", ("images", "images")),
];

pub fn named(name: &str) -> Option<&'static Plugin> {
    PLUGINS.iter().find(|plugin| plugin.keys.name == name)
}

impl StorageConfig {
    pub(super) fn plugin(&self) -> Option<&'static Plugin> {
        named(self.option("type"))
    }

    /// The type as `storage.cfg` spells it.
    pub(crate) fn type_name(&self) -> &'static str {
        self.plugin().map_or(self.kind.name(), |plugin| plugin.keys.name)
    }

    pub(super) fn section_type(&self) -> SectionType {
        self.plugin().map_or(self.kind.section_type(), |plugin| SectionType { ..plugin.keys })
    }

    /// Its volumes are the target's LUNs, which belong to no guest.
    pub(super) fn has_luns(&self) -> bool {
        self.type_name().starts_with("iscsi")
    }
}
