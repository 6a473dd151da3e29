//! Storages: the definitions by which the nodes reach them. A destroy leaves a storage's content where it is.

mod ceph;
mod iscsi;

use async_trait::async_trait;
use serde_json::Value as Json;

use crate::context::ServedResource;
use crate::engine::{self, Draft, Hooks, Object, Write, both_names};
use crate::table::kind::{AnyCase, Flag, Int, Line, OneOf, Pattern, Text, WORD_SET, Words};
use crate::table::{Attr, Kind, Slots, Spec, Syntax, block, derived, identifier, key, local, shown, sub, toggle};
use crate::upcoming::Thing;

const PRIVILEGES: &str = "`Datastore.Allocate` on `/storage`.";
const NAME: Pattern =
    Pattern(r"(?i)[a-z][a-z0-9_.-]*[a-z0-9]", "a letter followed by letters, digits, `.`, `_` and `-`");
const CONTENT: OneOf = OneOf(&["images", "rootdir", "iso", "vztmpl", "backup", "snippets", "import", "none"]);

const STORAGE_ID: Attr = identifier("id", &NAME, "The name of the storage.");
const CONTENTS: Attr =
    key("content", &Words::set(&CONTENT, ","), "content", "The types of content that the storage may hold.").chosen();
const NODES: Attr =
    key("nodes", &WORD_SET, "nodes", "The nodes that have it. By default, all.").also_computed().implied("");
const DISABLE: Attr = toggle("disable", "disable", false, "Turn the storage off.").quiet();
const SHARED: Attr = toggle("shared", "shared", false, "Whether every node sees the same content.");
const SERVER: Attr = fixed("server", "server", "The server's name or address.").required();
const PASSWORD: Attr = key("password", &Text, "password", "That user's password.").required().sensitive().unreadable();
const USERNAME: Attr = key("username", &Line, "username", "The user to log in as.").required();
const VOLUME_GROUP: Attr = fixed("volume_group", "vgname", "The volume group, which must exist.").required();
const OPTIONS: Attr = key("options", &Line, "options", "Options of the mount, separated by commas.");
const PREALLOCATION: Attr = key(
    "preallocation",
    &OneOf(&["off", "metadata", "falloc", "full"]),
    "preallocation",
    "How much of a new image is allocated at once.",
);
const BASE_PATH: Attr =
    toggle("create_base_path", "create-base-path", true, "Create the storage's folder if it is missing.").quiet();
const SUBDIRS: Attr =
    toggle("create_subdirs", "create-subdirs", true, "Make a folder for each type of content.").quiet();
const VOLUME_CHAIN: Attr =
    key("snapshot_as_volume_chain", &Flag, "snapshot-as-volume-chain", "Keep each snapshot in a volume of its own.")
        .implied("0")
        .quiet()
        .replaces()
        .since(9, 0);
const BACKUPS: Attr = block("backups", Slots::Optional, RETENTION, "How many backups of each guest the storage keeps.")
    .written_as(Syntax::SingleBlock);

const fn fixed(name: &'static str, pve_key: &'static str, doc: &'static str) -> Attr {
    key(name, &Line, pve_key, doc).replaces()
}

const fn keep(name: &'static str, sub_key: &'static str, doc: &'static str) -> Attr {
    sub(name, &const { Int::at_least(0) }, ("prune-backups", sub_key), doc)
}

#[rustfmt::skip]
const RETENTION: &[Attr] = &[
    sub("keep_all", &Flag, ("prune-backups", "keep-all"), "Keep every backup.").also_computed().or_implied("0").quiet(),
    keep("keep_last", "keep-last", "Keep this many of the newest backups."),
    keep("keep_hourly", "keep-hourly", "Keep the newest backup of each hour, for this many hours."),
    keep("keep_daily", "keep-daily", "Keep the newest backup of each day, for this many days."),
    keep("keep_weekly", "keep-weekly", "Keep the newest backup of each week, for this many weeks."),
    keep("keep_monthly", "keep-monthly", "Keep the newest backup of each month, for this many months."),
    keep("keep_yearly", "keep-yearly", "Keep the newest backup of each year, for this many years."),
    key("max_protected_backups", &Int::at_least(-1), "max-protected-backups", "How many backups of a guest may be protected. -1 is no limit."),
];

#[rustfmt::skip]
const DIRECTORY: &[Attr] = &[
    STORAGE_ID, CONTENTS, NODES, DISABLE, SHARED.or("1"), PREALLOCATION, BASE_PATH, SUBDIRS, BACKUPS,
    key("path", &Folder, "path", "The folder's absolute path.").required().replaces(),
];

#[rustfmt::skip]
const BTRFS: &[Attr] = &[
    STORAGE_ID, CONTENTS, NODES, DISABLE, SHARED, PREALLOCATION, BASE_PATH, SUBDIRS, BACKUPS,
    key("path", &Folder, "path", "The folder's absolute path.").required().replaces(),
    key("is_mountpoint", &Line, "is_mountpoint", "`yes`, or the path of a mount. The storage is offline until that is mounted."),
    toggle("no_copy_on_write", "nocow", false, "Turn off copy-on-write for disks, and checksums with it.").quiet(),
];

#[rustfmt::skip]
const NFS: &[Attr] = &[
    STORAGE_ID, CONTENTS, NODES, DISABLE, SHARED.computed(), SERVER, OPTIONS, PREALLOCATION, BASE_PATH, SUBDIRS, VOLUME_CHAIN, BACKUPS,
    fixed("export", "export", "The path that the server exports.").required(),
];

#[rustfmt::skip]
const CIFS: &[Attr] = &[
    STORAGE_ID, CONTENTS, NODES, DISABLE, SHARED.computed(), SERVER, USERNAME, PASSWORD, OPTIONS, PREALLOCATION, BASE_PATH, SUBDIRS, VOLUME_CHAIN, BACKUPS,
    fixed("share", "share", "The name of the share.").required(),
    key("domain", &Line, "domain", "The user's domain."),
    key("subdirectory", &Line, "subdir", "A folder in the share."),
];

#[rustfmt::skip]
const LVM: &[Attr] = &[
    STORAGE_ID, CONTENTS, NODES, DISABLE, SHARED, VOLUME_GROUP,
    toggle("wipe_removed_volumes", "saferemove", false, "Fill a volume with zeros before it is freed."),
];

#[rustfmt::skip]
const LVM_THIN: &[Attr] = &[
    STORAGE_ID, CONTENTS, NODES, DISABLE, SHARED.computed(), VOLUME_GROUP,
    fixed("thin_pool", "thinpool", "The thin pool, which must exist.").required(),
];

#[rustfmt::skip]
const ZFS: &[Attr] = &[
    STORAGE_ID, CONTENTS, NODES, DISABLE, SHARED.computed(),
    fixed("zfs_pool", "pool", "The pool or dataset, which must exist.").required(),
    key("thin_provision", &Flag, "sparse", "Reserve no space for a new volume.").implied("0"),
    key("blocksize", &Line, "blocksize", "The block size of new volumes, such as `16k`."),
];

#[rustfmt::skip]
const BACKUP_SERVER: &[Attr] = &[
    STORAGE_ID, CONTENTS, NODES, DISABLE, SHARED.computed(), SERVER, USERNAME, PASSWORD, BACKUPS,
    fixed("datastore", "datastore", "The server's datastore.").required(),
    key("namespace", &Line, "namespace", "A namespace in the server's datastore."),
    key("fingerprint", &AnyCase(&Text), "fingerprint", "The SHA-256 of the server's certificate, if no authority signed it."),
    local("encryption_key", &Text, "The key to encrypt backups with, as JSON.").sensitive().must_be_recorded().replaces_when_recorded(),
    local("generate_encryption_key", &Flag, "Have Proxmox generate the encryption key. Keep a copy of the key, since no backup can be read without it.").history().replaces_when_recorded(),
    derived("generated_encryption_key", &Text, "The encryption key that Proxmox generated.").sensitive(),
    shown("encryption_key_fingerprint", &Text, "encryption-key", "The fingerprint of the encryption key."),
];

const fn storage(
    names: &'static [&'static str],
    pve_type: &'static str,
    attrs: &'static [Attr],
    doc: &'static str,
) -> Object {
    let spec = Spec { names, doc, attrs, import_id: Some("archive"), privileges: PRIVILEGES };
    Object::member(spec, "storage", "/storage/{id}", "storage")
        .of_type(pve_type)
        .with_digest()
        .provides(Thing::Storage)
        .hooks(&Storage)
}

static ALL: [Object; 12] = [
    storage(&["proxmox_storage_btrfs"], "btrfs", BTRFS, "A storage in a folder of a Btrfs file system."),
    storage(
        &["proxmox_storage_cephfs"],
        "cephfs",
        ceph::FILES,
        "A storage in a file system of the cluster's own Ceph.",
    ),
    storage(&["proxmox_storage_rbd"], "rbd", ceph::BLOCKS, "A storage in a pool of the cluster's own Ceph."),
    storage(
        &["proxmox_storage_iscsi"],
        "iscsi",
        iscsi::LUNS,
        "The LUNs of an iSCSI target. A VM attaches one by naming it in a disk's `path_in_datastore`, and never deletes it.",
    ),
    storage(
        &["proxmox_storage_zfs_iscsi"],
        "zfs",
        iscsi::ZFS,
        "A storage in a ZFS pool of another machine, reached over iSCSI. The nodes need a key for root there, in `/etc/pve/priv/zfs`.",
    ),
    storage(both_names!("storage_directory"), "dir", DIRECTORY, "A storage in a folder of the nodes."),
    storage(both_names!("storage_nfs"), "nfs", NFS, "A storage on an NFS server."),
    storage(both_names!("storage_cifs"), "cifs", CIFS, "A storage on an SMB share."),
    storage(both_names!("storage_lvm"), "lvm", LVM, "A storage in an LVM volume group."),
    storage(both_names!("storage_lvmthin"), "lvmthin", LVM_THIN, "A storage in an LVM thin pool."),
    storage(both_names!("storage_zfspool"), "zfspool", ZFS, "A storage in a ZFS pool."),
    storage(both_names!("storage_pbs"), "pbs", BACKUP_SERVER, "A storage on a Proxmox Backup Server."),
];

pub fn resources() -> Vec<ServedResource> {
    engine::serve(&ALL.each_ref())
}

/// A path, which Proxmox stores without needless slashes.
struct Folder;

impl Kind for Folder {
    fn canonical(&self, text: String) -> String {
        text.split('/').filter(|step| !matches!(*step, "" | ".")).collect::<Vec<_>>().join("/")
    }
}

struct Storage;

#[async_trait]
impl Hooks for Storage {
    /// Proxmox reports `keep-all` where nothing is set, and refuses it beside any other count.
    fn plan(&self, draft: &mut Draft<'_>) {
        let written = draft.config.get("backups");
        let has_counts = written.fields().any(|(name, count)| name.starts_with("keep_") && count.as_int().is_some());
        if let Some(backups) =
            draft.planned.get_mut("backups").filter(|_| has_counts && written.get("keep_all").is_null())
        {
            backups.set("keep_all", false);
        }
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let is_generated = write.config.get("generate_encryption_key").is_true();
        let key = write.config.get("encryption_key").as_text().or(is_generated.then_some("autogen"));
        let reply: Json = write
            .target
            .client
            .post(&write.target.parent, write.create_params().with_opt("encryption-key", key))
            .await?;
        write
            .results
            .set("generated_encryption_key", reply["config"]["encryption-key"].as_str().filter(|_| is_generated));
        Ok(())
    }

    /// A key that is added to a storage which had none. Another key replaces the resource.
    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        if write.live.get("encryption-key").is_none() {
            write.wanted.put("encryption-key", write.config.get("encryption_key").as_text());
        }
        write.update().await
    }
}
