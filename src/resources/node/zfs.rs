//! ZFS pools on a node's disks.

use async_trait::async_trait;
use pve::{Method, Params};

use super::{MODIFY, NODE_NAME};
use crate::engine::{Hooks, ID, Object, Target, Write};
use crate::table::kind::{Flag, Int, OneOf, Text, Words};
use crate::table::{self, Attr, Kind, Slots, Spec, Syntax, block, identifier, local, shown};

/// What a pool is made with. Proxmox tells none of it afterwards.
pub const fn layout(name: &'static str, kind: &'static dyn Kind, doc: &'static str) -> Attr {
    local(name, kind, doc).history().replaces_when_recorded()
}

pub const ADD_STORAGE: Attr = local("add_storage", &Flag, "Also make a storage of the same name.").history();
pub const CLEANUP_CONFIG: Attr = local("cleanup_config", &Flag, "On destroy, take the node out of the storages on it.")
    .also_computed()
    .or("0")
    .must_be_recorded();
pub const CLEANUP_DISKS: Attr =
    local("cleanup_disks", &Flag, "On destroy, wipe the disks so that they can be used again.")
        .also_computed()
        .or("0")
        .must_be_recorded();

#[rustfmt::skip]
const DRAID: &[Attr] = &[
    layout("data", &Int::at_least(1), "The data disks in each group.").required(),
    layout("spares", &Int::at_least(0), "The spare disks.").required(),
];

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID, NODE_NAME,
    identifier("name", &Text, "The name of the pool."),
    layout("devices", &Words::ordered(&Text, ","), "The disks, which must be unused.").required(),
    layout("raidlevel", &OneOf(&["single", "mirror", "raid10", "raidz", "raidz2", "raidz3", "draid", "draid2", "draid3"]), "How the disks are combined.").required(),
    layout("ashift", &Int::within(9, 16), "The size of a sector, as a power of two."),
    layout("compression", &OneOf(&["on", "off", "gzip", "lz4", "lzjb", "zle", "zstd"]), "The compression."),
    ADD_STORAGE,
    block("draid_config", Slots::Optional, DRAID, "The layout of a dRAID.").written_as(Syntax::Object).history(),
    CLEANUP_CONFIG,
    CLEANUP_DISKS,
    shown("state", &Text, "state", "The pool's health, such as `ONLINE`."),
    shown("errors", &Text, "errors", "What ZFS reports about errors in the pool's data."),
];

const SPEC: Spec = Spec {
    names: &["proxmox_node_disk_zfs"],
    doc: "A ZFS pool on a node's disks. Destroying or replacing it erases all that it holds.",
    attrs: TABLE,
    import_id: Some("pve1/tank"),
    privileges: MODIFY,
};

pub static POOL: Object = Object::member(SPEC, "ZFS pool", "/nodes/{node_name}/disks/zfs/{name}", "name")
    .id("{node_name}/{name}")
    .hooks(&Pool);

struct Pool;

#[async_trait]
impl Hooks for Pool {
    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let config = write.config;
        let text = |name: &str| table::find(TABLE, name)?.encode(config.at(name));
        let draid = text("draid_config.data").zip(text("draid_config.spares"));
        let mut params = write
            .create_params()
            .with_opt("draid-config", draid.map(|(data, spares)| format!("data={data},spares={spares}")));
        params.extend(
            ["devices", "raidlevel", "ashift", "compression", "add_storage"]
                .into_iter()
                .filter_map(|name| Some((name, text(name)?))),
        );
        write.target.send(Method::Post, &write.target.parent, params).await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        let flags =
            ["cleanup_config", "cleanup_disks"].map(|name| (name.replace('_', "-"), target.setting(name).is_true()));
        target.send(Method::Delete, &target.path, flags.into_iter().collect::<Params>()).await
    }
}
