//! Storages that are reached over iSCSI.

use super::{CONTENTS, DISABLE, NODES, SHARED, STORAGE_ID, fixed};
use crate::table::kind::{Line, OneOf};
use crate::table::{Attr, key, toggle};

const PORTAL: Attr =
    fixed("portal", "portal", "The server's name or address, with its port if that is not 3260.").required();
const TARGET: Attr = fixed("target", "target", "The target's IQN.").required();

pub const LUNS: &[Attr] = &[STORAGE_ID, CONTENTS, NODES, DISABLE, SHARED.computed(), PORTAL, TARGET];

#[rustfmt::skip]
pub const ZFS: &[Attr] = &[
    STORAGE_ID, CONTENTS, NODES, DISABLE, SHARED.computed(), PORTAL, TARGET,
    fixed("zfs_pool", "pool", "The pool or dataset on the server.").required(),
    key("iscsi_provider", &OneOf(&["LIO", "comstar", "istgt", "iet"]), "iscsiprovider", "The server's iSCSI software.").required().replaces(),
    fixed("blocksize", "blocksize", "The block size of new volumes.").also_computed().or("4k"),
    toggle("thin_provision", "sparse", false, "Reserve no space for a new volume.").quiet(),
    toggle("no_write_cache", "nowritecache", false, "Turn the target's write cache off.").quiet(),
    key("lio_tpg", &Line, "lio_tpg", "For `LIO`: the target portal group, such as `tpg1`."),
    key("comstar_host_group", &Line, "comstar_hg", "For `comstar`: the host group."),
    key("comstar_target_group", &Line, "comstar_tg", "For `comstar`: the target group."),
];
