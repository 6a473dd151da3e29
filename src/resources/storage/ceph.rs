//! Storages in Ceph.

use super::{BACKUPS, BASE_PATH, CONTENTS, DISABLE, NODES, OPTIONS, SHARED, STORAGE_ID, SUBDIRS, fixed};
use crate::table::{Attr, toggle};

#[rustfmt::skip]
pub const BLOCKS: &[Attr] = &[
    STORAGE_ID, CONTENTS, NODES, DISABLE, SHARED.computed(),
    fixed("pool", "pool", "The pool. With erasure coding, the one for metadata.").required(),
    fixed("data_pool", "data-pool", "With erasure coding, the pool for the data."),
    fixed("namespace", "namespace", "A namespace in the pool, which must exist."),
    toggle("krbd", "krbd", false, "Reach the disks of VMs through the kernel's driver."),
];

#[rustfmt::skip]
pub const FILES: &[Attr] = &[
    STORAGE_ID, CONTENTS, NODES, DISABLE, SHARED.computed(), OPTIONS, BASE_PATH, SUBDIRS, BACKUPS,
    fixed("fs_name", "fs-name", "The file system. By default, Ceph's first."),
    fixed("subdir", "subdir", "A folder in the file system."),
    toggle("fuse", "fuse", false, "Mount it through FUSE.").quiet().replaces(),
];
