//! The options of each type of drive.

use super::URL_ENCODED;
use crate::Version::{V8, V9};
use crate::schema::{BOOL, INT, Kind, NUMBER, Param, formats, int_from, one_of, opt, props, props_of, req};

const FILE: Kind = Kind::Format(|text| match text {
    "none" | "cdrom" => Ok(()),
    _ if text.starts_with('/') => Ok(()),
    _ => formats::volume_id(text),
});
const FORMAT: Param = opt("format", one_of(&["raw", "qcow", "qed", "qcow2", "vmdk", "cloop"]));
const SECONDS: Kind = int_from(1);

const VOLUME: &[Param] = &[
    req("file", FILE).default_key(),
    Param::alias("volume", "file"),
    opt("import-from", FILE),
    opt("size", formats::DISK_SIZE),
];
const DISK: &[Param] = &[
    FORMAT,
    opt("aio", one_of(&["native", "threads", "io_uring"])),
    opt("backup", BOOL),
    opt("cache", one_of(&["none", "writethrough", "writeback", "unsafe", "directsync"])),
    opt("detect_zeroes", BOOL),
    opt("discard", one_of(&["ignore", "on"])),
    opt("media", one_of(&["cdrom", "disk"])),
    opt("replicate", BOOL),
    opt("rerror", one_of(&["ignore", "report", "stop"])),
    opt("serial", URL_ENCODED).max_length(60),
    opt("shared", BOOL),
    opt("snapshot", BOOL),
    opt("werror", one_of(&["enospc", "ignore", "report", "stop"])),
    opt("cyls", INT).until(V8),
    opt("heads", INT).until(V8),
    opt("secs", INT).until(V8),
    opt("trans", one_of(&["none", "lba", "auto"])).until(V8),
];
const LIMITS: &[Param] = &[
    opt("bps", INT),
    opt("bps_rd", INT),
    opt("bps_wr", INT),
    opt("bps_max_length", SECONDS),
    opt("bps_rd_max_length", SECONDS),
    opt("bps_wr_max_length", SECONDS),
    Param::alias("bps_rd_length", "bps_rd_max_length"),
    Param::alias("bps_wr_length", "bps_wr_max_length"),
    opt("iops", INT),
    opt("iops_rd", INT),
    opt("iops_wr", INT),
    opt("iops_max", INT),
    opt("iops_rd_max", INT),
    opt("iops_wr_max", INT),
    opt("iops_max_length", SECONDS),
    opt("iops_rd_max_length", SECONDS),
    opt("iops_wr_max_length", SECONDS),
    Param::alias("iops_rd_length", "iops_rd_max_length"),
    Param::alias("iops_wr_length", "iops_wr_max_length"),
    opt("mbps", NUMBER),
    opt("mbps_rd", NUMBER),
    opt("mbps_wr", NUMBER),
    opt("mbps_max", NUMBER),
    opt("mbps_rd_max", NUMBER),
    opt("mbps_wr_max", NUMBER),
];
const EMULATED: &[Param] = &[opt("ssd", BOOL), opt("wwn", Kind::Pattern("0x[0-9a-fA-F]{16}"))];
const PARAVIRTUAL: &[Param] = &[opt("iothread", BOOL), opt("ro", BOOL)];
const SCSI_ONLY: &[Param] = &[
    opt("product", Kind::Pattern(r"[\w\s-]{0,16}")),
    opt("vendor", Kind::Pattern(r"[\w\s-]{0,8}")),
    opt("queues", int_from(2)),
    opt("scsiblock", BOOL),
];
const EFI_ONLY: &[Param] = &[
    FORMAT,
    opt("efitype", one_of(&["2m", "4m"])),
    opt("ms-cert", one_of(&["2011", "2023", "2023w", "2023k"])),
    opt("pre-enrolled-keys", BOOL),
];
const TPM_ONLY: &[Param] =
    &[opt("format", one_of(&["raw", "qcow2", "vmdk"])).since(V9), opt("version", one_of(&["v1.2", "v2.0"]))];

pub const IDE: Kind = props_of(&[VOLUME, DISK, LIMITS, EMULATED, &[opt("model", URL_ENCODED).max_length(120)]]);
pub const SATA: Kind = props_of(&[VOLUME, DISK, LIMITS, EMULATED]);
pub const SCSI: Kind = props_of(&[VOLUME, DISK, LIMITS, EMULATED, PARAVIRTUAL, SCSI_ONLY]);
pub const VIRTIO: Kind = props_of(&[VOLUME, DISK, LIMITS, PARAVIRTUAL]);
pub const EFI: Kind = props_of(&[VOLUME, EFI_ONLY]);
pub const TPM: Kind = props_of(&[VOLUME, TPM_ONLY]);
pub const UNUSED: Kind = props(&[req("file", formats::VOLUME_ID).default_key(), Param::alias("volume", "file")]);
