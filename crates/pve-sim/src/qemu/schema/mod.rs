//! The keys of a VM's configuration.

pub mod devices;
pub mod drives;

use crate::Version::V9;
use crate::guest::schema::{STARTUP, TAGS};
use crate::schema::formats::{self, ensure};
use crate::schema::{BOOL, Kind, Param, TEXT, int, int_from, matches, number, number_from, one_of, opt};

const OS_TYPES: &[&str] =
    &["other", "wxp", "w2k", "w2k3", "w2k8", "wvista", "win7", "win8", "win10", "win11", "l24", "l26", "solaris"];
pub const KEYBOARDS: &[&str] = &[
    "de", "de-ch", "da", "en-gb", "en-us", "es", "fi", "fr", "fr-be", "fr-ca", "fr-ch", "hu", "is", "it", "ja", "lt",
    "mk", "nl", "no", "pl", "pt", "pt-br", "sv", "sl", "tr",
];
const LOCKS: &[&str] =
    &["backup", "clone", "create", "migrate", "rollback", "snapshot", "snapshot-delete", "suspending", "suspended"];
const CONTROLLERS: &[&str] = &["lsi", "lsi53c810", "virtio-scsi-pci", "virtio-scsi-single", "megasas", "pvscsi"];

pub const URL_ENCODED: Kind =
    Kind::Format(|text| ensure(matches(r"[-%a-zA-Z0-9_.!~*'()]*", text), format!("invalid urlencoded string: {text}")));
const CPU_SET: Kind = Kind::Format(|text| {
    text.split(',').try_for_each(|part| ensure(matches(r"\s*\d+(-\d+)?\s*", part), format!("invalid range: {part}")))
});
const HOTPLUG: Kind = Kind::Format(|text| {
    let is_feature = |feature| matches("network|disk|cpu|memory|usb|cloudinit", feature);
    let unknown = crate::schema::split_list(text).find(|feature| !is_feature(feature) && !matches!(text, "0" | "1"));
    unknown.map_or(Ok(()), |feature| Err(format!("invalid hotplug feature '{feature}'")))
});
const ADDRESSES: Kind = Kind::List(|text| {
    ensure(formats::ip(text).is_ok() || formats::dns_name(text).is_ok(), "value does not look like a valid address")
});

pub const CONFIG: &[Param] = &[
    opt("acpi", BOOL),
    opt("affinity", CPU_SET),
    opt("agent", devices::AGENT),
    opt("allow-ksm", BOOL).since(V9),
    opt("amd-sev", devices::SEV),
    opt("arch", one_of(&["x86_64", "aarch64"])),
    opt("args", TEXT),
    opt("audio0", devices::AUDIO),
    opt("autostart", BOOL),
    opt("balloon", int_from(0)),
    opt("bios", one_of(&["seabios", "ovmf"])),
    opt("boot", devices::BOOT),
    opt("bootdisk", Kind::Pattern(r"(ide|sata|scsi|virtio)\d+")),
    opt("cdrom", drives::IDE),
    opt("cicustom", devices::CUSTOM_CLOUD_INIT),
    opt("cipassword", TEXT),
    opt("citype", one_of(&["configdrive2", "nocloud", "opennebula"])),
    opt("ciupgrade", BOOL),
    opt("ciuser", TEXT),
    opt("cores", int_from(1)),
    opt("cpu", devices::CPU),
    opt("cpulimit", number(0.0, 128.0)),
    opt("cpuunits", int(1, 262_144)),
    opt("description", TEXT).max_length(8192),
    opt("efidisk0", drives::EFI),
    opt("freeze", BOOL),
    opt("hookscript", formats::VOLUME_ID),
    opt("hostpci", devices::PCI).indexed(16),
    opt("hotplug", HOTPLUG),
    opt("hugepages", one_of(&["any", "2", "1024"])),
    opt("ide", drives::IDE).indexed(4),
    opt("intel-tdx", devices::TDX).since(V9),
    opt("ipconfig", devices::IP_CONFIG).indexed(32),
    opt("ivshmem", devices::SHARED_MEMORY),
    opt("keephugepages", BOOL),
    opt("keyboard", one_of(KEYBOARDS)),
    opt("kvm", BOOL),
    opt("localtime", BOOL),
    opt("lock", one_of(LOCKS)),
    opt("machine", devices::MACHINE),
    opt("memory", devices::MEMORY),
    opt("migrate_downtime", number_from(0.0)),
    opt("migrate_speed", int_from(0)),
    opt("name", formats::DNS_NAME),
    opt("nameserver", ADDRESSES),
    opt("net", devices::NIC).indexed(32),
    opt("numa", BOOL),
    opt("numa", devices::NUMA_NODE).indexed(8),
    opt("onboot", BOOL),
    opt("ostype", one_of(OS_TYPES)),
    opt("parallel", Kind::Pattern(r"/dev/parport\d+|/dev/usb/lp\d+")).indexed(3),
    opt("protection", BOOL),
    opt("reboot", BOOL),
    opt("rng0", devices::RNG),
    opt("sata", drives::SATA).indexed(6),
    opt("scsi", drives::SCSI).indexed(31),
    opt("scsihw", one_of(CONTROLLERS)),
    opt("searchdomain", TEXT),
    opt("serial", Kind::Pattern("/dev/.+|socket")).indexed(4),
    opt("shares", int(0, 50_000)),
    opt("smbios1", devices::SMBIOS).max_length(512),
    opt("smp", int_from(1)),
    opt("sockets", int_from(1)),
    opt("spice_enhancements", devices::SPICE),
    opt("sshkeys", URL_ENCODED),
    opt("startdate", Kind::Pattern(r"now|\d{4}-\d{1,2}-\d{1,2}(T\d{1,2}:\d{1,2}:\d{1,2})?")),
    opt("startup", STARTUP),
    opt("tablet", BOOL),
    opt("tags", TAGS),
    opt("tdf", BOOL),
    opt("template", BOOL),
    opt("tpmstate0", drives::TPM),
    opt("unused", drives::UNUSED).indexed(256),
    opt("usb", devices::USB).indexed(14),
    opt("vcpus", int_from(1)),
    opt("vga", devices::DISPLAY),
    opt("virtio", drives::VIRTIO).indexed(16),
    opt("virtiofs", devices::DIRECTORY).indexed(10),
    opt("vmgenid", Kind::Pattern("[a-fA-F0-9]{8}(-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}|[01]")),
    opt("vmstatestorage", formats::STORAGE_ID),
    opt("watchdog", devices::WATCHDOG),
];
