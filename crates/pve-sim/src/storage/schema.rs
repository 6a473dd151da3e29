//! The keys of `storage.cfg`, and which type of storage takes which.

use super::StorageKind;
use crate::Version;
use crate::schema::formats::{self, ensure};
use crate::schema::{BOOL, Kind, Param, TEXT, int, int_from, matches, number_from, one_of, opt, parse_props, props};
use crate::section::SectionType;

const PATH: Kind =
    Kind::Format(|text| ensure(matches(r"/[^;()].*", text), "value does not look like a valid absolute path"));
const LVM_NAME: Kind = Kind::Format(|text| {
    ensure(matches("(?i)[a-z0-9][a-z0-9_.-]*[a-z0-9]", text), format!("lvm name '{text}' contains illegal characters"))
});
const SERVER: Kind = Kind::Format(|text| {
    ensure(
        formats::ip(text).or(formats::dns_name(text)).is_ok(),
        "value does not look like a valid server name or IP address",
    )
});
const COUNT: Kind = int_from(0);
const RATE: Kind = number_from(0.0);

/// The format of `bwlimit`: a rate for each kind of operation.
pub const BANDWIDTH: Kind =
    props(&[opt("clone", RATE), opt("default", RATE), opt("migration", RATE), opt("move", RATE), opt("restore", RATE)]);

/// The `keep-*` keys that say how many backups to keep, each checked by itself.
pub const RETENTION_KEYS: Kind = props(&[
    opt("keep-all", BOOL),
    opt("keep-last", COUNT),
    opt("keep-hourly", COUNT),
    opt("keep-daily", COUNT),
    opt("keep-weekly", COUNT),
    opt("keep-monthly", COUNT),
    opt("keep-yearly", COUNT),
]);

/// The format of `prune-backups`: [`RETENTION_KEYS`], also checked against each other.
pub const RETENTION: Kind = Kind::Format(|text| {
    let mut kept = parse_props(RETENTION_KEYS, text, Version::V9)?;
    kept.retain(|_, count| count != "0");
    ensure(!kept.contains_key("keep-all") || kept.len() == 1, "keep-all cannot be set together with other options.")
});

fn content_or_none(text: &str) -> Result<(), String> {
    if text == "none" { Ok(()) } else { super::routes::content_type(text) }
}

/// What an update does not even declare.
pub(super) const FIXED: &[Param] = &[
    opt("base", formats::VOLUME_ID),
    opt("datastore", TEXT),
    opt("export", PATH),
    opt("iscsiprovider", TEXT),
    opt("portal", TEXT),
    opt("target", TEXT),
    opt("path", PATH),
    opt("share", TEXT),
    opt("thinpool", LVM_NAME),
    opt("vgname", LVM_NAME),
];

pub(super) const CHANGEABLE: &[Param] = &[
    opt("blocksize", TEXT),
    opt("bwlimit", BANDWIDTH),
    opt("comstar_hg", TEXT),
    opt("comstar_tg", TEXT),
    opt("fs-name", formats::CONFIG_ID),
    opt("fuse", BOOL),
    opt("lio_tpg", TEXT),
    opt("nocow", BOOL),
    opt("nowritecache", BOOL),
    opt("skip-cert-verification", BOOL),
    opt("zfs-base-path", PATH),
    opt("content", Kind::List(content_or_none)),
    opt("create-base-path", BOOL),
    opt("create-subdirs", BOOL),
    opt("data-pool", TEXT),
    opt("disable", BOOL),
    opt("domain", TEXT).max_length(256),
    opt("encryption-key", TEXT),
    opt("fingerprint", Kind::Pattern("([A-Fa-f0-9]{2}:){31}[A-Fa-f0-9]{2}")),
    opt("format", one_of(&["raw", "qcow2", "subvol", "vmdk"])),
    opt("is_mountpoint", TEXT),
    opt("keyring", TEXT),
    opt("krbd", BOOL),
    opt("max-protected-backups", int_from(-1)),
    opt("maxfiles", COUNT).until(Version::V8),
    opt("mkdir", BOOL),
    opt("monhost", TEXT),
    opt("mountpoint", PATH),
    opt("namespace", TEXT),
    opt("nodes", Kind::List(formats::node)),
    opt("options", Kind::Format(|text| ensure(matches(r"\S+", text), format!("invalid options '{text}'")))),
    opt("password", TEXT).max_length(256),
    opt("pool", TEXT),
    opt("port", int(1, 65535)),
    opt("preallocation", one_of(&["off", "metadata", "falloc", "full"])),
    opt("prune-backups", RETENTION),
    opt("saferemove", BOOL),
    opt("saferemove_throughput", TEXT),
    opt("server", SERVER),
    opt("shared", BOOL),
    opt("smbversion", one_of(&["default", "2.0", "2.1", "3", "3.0", "3.11"])),
    opt("snapshot-as-volume-chain", BOOL).since(Version::V9),
    opt("sparse", BOOL),
    opt("subdir", PATH),
    opt("tagged_only", BOOL),
    opt("username", TEXT),
];

macro_rules! on_files {
    ($own:literal) => {
        concat!(
            "nodes disable content bwlimit format mkdir create-base-path create-subdirs preallocation maxfiles \
             prune-backups max-protected-backups snapshot-as-volume-chain ",
            $own
        )
    };
}

impl StorageKind {
    pub(super) fn section_type(self) -> SectionType {
        let (required, optional, fixed) = match self {
            Self::Dir => ("path", on_files!("shared is_mountpoint"), "path snapshot-as-volume-chain"),
            Self::Nfs => ("path server export", on_files!("options"), "path server export snapshot-as-volume-chain"),
            Self::Cifs => (
                "path server share",
                on_files!("options subdir username password domain smbversion"),
                "path server share snapshot-as-volume-chain",
            ),
            Self::Lvm => (
                "vgname",
                "nodes disable content bwlimit shared base saferemove saferemove_throughput tagged_only \
                 snapshot-as-volume-chain",
                "vgname base",
            ),
            Self::LvmThin => ("vgname thinpool", "nodes disable content bwlimit", "vgname thinpool"),
            Self::ZfsPool => ("pool", "nodes disable content bwlimit blocksize sparse mountpoint", "pool"),
            Self::Rbd => {
                ("", "nodes disable content bwlimit monhost pool data-pool namespace username krbd keyring", "")
            }
            Self::Pbs => (
                "server datastore",
                "nodes disable content namespace port username password encryption-key fingerprint maxfiles \
                 prune-backups max-protected-backups",
                "server datastore",
            ),
        };
        SectionType { name: self.name(), required, optional, fixed }
    }

    /// The content of a storage whose definition names none.
    pub(super) fn default_content(self) -> &'static str {
        match self {
            Self::Dir | Self::LvmThin | Self::ZfsPool => "images,rootdir",
            Self::Nfs | Self::Cifs | Self::Lvm | Self::Rbd => "images",
            Self::Pbs => "backup",
        }
    }
}
