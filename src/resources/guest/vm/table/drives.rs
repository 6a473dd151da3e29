//! Disks, CD drives, and the volumes of the firmware and the TPM.

use crate::resources::guest::planning::kinds::{COUNT, STORAGE, VOLUME};
use crate::resources::guest::planning::sizes::GIB;
use crate::resources::guest::vm::kinds::{CD_SLOT, DISK_SLOT, FORMAT};
use crate::table::kind::{AnyCase, Flag, Int, OneOf, Pattern, Text};
use crate::table::{Attr, Pve, RootOnly, Slots, attr, block, field, local};

pub const CACHE: OneOf = OneOf(&["none", "directsync", "writethrough", "writeback", "unsafe"]);
pub const SERIAL: Pattern = Pattern(r"[\w.!~*'()%-]{1,60}", "up to 20 letters, digits, `-`, `_` or `.`");

#[rustfmt::skip]
pub const DISK: &[Attr] = &[
    attr("interface", &DISK_SLOT, Pve::Slot, "The slot, which identifies the disk.").required(),
    field("datastore_id", &STORAGE, "storage", "The storage. Changing it moves the disk.").or("local-lvm").at_once(),
    field("size", &GIB, "size", "The size in GiB, which may have a fraction. A disk can only grow.").chosen().or("8G").at_once(),
    field("file_format", &FORMAT, "format", "The format, on a storage that holds files.").chosen().at_once(),
    field("path_in_datastore", &Text, "volume", "An existing volume to attach, or a device's path on the node.").chosen().root_only_for(RootOnly::PATH),
    local("import_from", &VOLUME, "An `import` file or another disk to fill a new disk from.").or("").history(),
    local("file_id", &VOLUME, "Any image to fill a new disk from. An image stored as `iso` content needs SSH, or a login as root@pam.").or("").history().replaces_when_recorded(),
    field("aio", &OneOf(&["io_uring", "native", "threads"]), "aio", "How the host does the I/O.").or_implied("io_uring").needs_restart(),
    field("backup", &Flag, "backup", "Include the disk in backups.").or_implied("1").at_once(),
    field("cache", &CACHE, "cache", "How the host caches the disk.").or_implied("none").needs_restart(),
    field("discard", &OneOf(&["ignore", "on"]), "discard", "Whether trimming frees space on the storage.").or_implied("ignore").needs_restart(),
    field("iothread", &Flag, "iothread", "Give a SCSI or VirtIO disk a thread of its own.").or_implied("0").quiet().needs_restart(),
    field("queues", &Int::at_least(2).or_unset(0), "queues", "The number of queues of a SCSI disk.").or("0").needs_restart(),
    field("read_only", &Flag, "ro", "Keep the guest from writing to a SCSI or VirtIO disk.").implied("0").quiet().needs_restart(),
    field("replicate", &Flag, "replicate", "Include the disk in replication.").or_implied("1").at_once(),
    field("serial", &SERIAL, "serial", "The serial number that the guest sees.").or("").at_once(),
    field("ssd", &Flag, "ssd", "Present the disk as an SSD. This is not possible for a VirtIO disk.").or_implied("0").quiet().needs_restart(),
    field("wwn", &AnyCase(&Pattern("0x[0-9a-fA-F]{16}", "`0x` and 16 hexadecimal digits")), "wwn", "The world wide name that the guest sees. A VirtIO disk has none.").needs_restart(),
    block("speed", Slots::Optional, SPEED, "Limits on the disk's throughput.").at_once(),
];

const SPEED: &[Attr] = &[
    field("read", &COUNT, "mbps_rd", "MB read per second.").or("0"),
    field("read_burstable", &COUNT, "mbps_rd_max", "MB read per second in a burst.").or("0"),
    field("write", &COUNT, "mbps_wr", "MB written per second.").or("0"),
    field("write_burstable", &COUNT, "mbps_wr_max", "MB written per second in a burst.").or("0"),
    field("iops_read", &COUNT, "iops_rd", "Reads per second.").or("0"),
    field("iops_read_burstable", &COUNT, "iops_rd_max", "Reads per second in a burst.").or("0"),
    field("iops_write", &COUNT, "iops_wr", "Writes per second.").or("0"),
    field("iops_write_burstable", &COUNT, "iops_wr_max", "Writes per second in a burst.").or("0"),
];

#[rustfmt::skip]
pub const CDROM: &[Attr] = &[
    attr("interface", &CD_SLOT, Pve::Slot, "The slot. A `q35` machine has only `ide0` and `ide2` on its IDE bus.").or("ide3"),
    field("file_id", &Text, "file", "An ISO image, `none` for an empty drive, or `cdrom` for the host's drive.").or_implied("cdrom").at_once(),
    local("enabled", &Flag, "Has no effect.").or("0").history().deprecated("It has no effect. For an empty drive, set `file_id = \"none\"`."),
];

#[rustfmt::skip]
pub const EFI_DISK: &[Attr] = &[
    field("datastore_id", &STORAGE, "storage", "The storage. Changing it moves the volume.").or("local-lvm").at_once(),
    field("file_format", &FORMAT, "format", "The format, on a storage that holds files.").chosen().at_once(),
    field("type", &OneOf(&["2m", "4m"]), "efitype", "The size of the EFI volume. Secure Boot needs `4m`. A change resets the UEFI variables.").or_implied("2m"),
    field("pre_enrolled_keys", &Flag, "pre-enrolled-keys", "Start with Secure Boot's usual keys. A change resets the UEFI variables.").or_implied("0"),
];

#[rustfmt::skip]
pub const TPM_STATE: &[Attr] = &[
    field("datastore_id", &STORAGE, "storage", "The storage. Changing it moves the volume.").or("local-lvm").at_once(),
    field("version", &OneOf(&["v1.2", "v2.0"]), "version", "The version. Changing it gives the VM a blank TPM.").or("v2.0").implied("v1.2"),
];
