//! The property strings of a VM, other than its drives.

use crate::Version::{V8, V9};
use crate::guest::GuestKind;
use crate::guest::drive::is_drive;
use crate::guest::schema::{IPV4_SETTING, IPV6_SETTING};
use crate::qemu::running::cpu_models;
use crate::schema::formats::{self, ensure};
use crate::schema::{
    BOOL, INT, Kind, NUMBER, Param, TEXT, int, int_from, matches, number, number_from, one_of, opt, parse_props, props,
    props_of, req,
};

const RANGES: Kind = Kind::Pattern(r"\d+(-\d+)?(;\d+(-\d+)?)*");
const PCI_ID: Kind = Kind::Pattern("0x[0-9a-fA-F]{4}");
const BASE64: Kind = Kind::Pattern("[A-Za-z0-9+/]+={0,2}");

pub const AGENT: Kind = props(&[
    req("enabled", BOOL).default_key(),
    opt("freeze-fs", BOOL).since(V9),
    opt("freeze-fs-on-backup", BOOL).until(V8),
    Param::alias("freeze-fs-on-backup", "freeze-fs").since(V9),
    Param::alias("guest-fsfreeze", "freeze-fs").since(V9),
    opt("fstrim_cloned_disks", BOOL),
    opt("type", one_of(&["virtio", "isa"])),
]);
pub const AUDIO: Kind = props(&[
    req("device", one_of(&["ich9-intel-hda", "intel-hda", "AC97"])),
    opt("driver", one_of(&["spice", "none"])),
]);

const BOOT_DEVICES: Kind = Kind::List(|key| {
    let is_disk = is_drive(key) && matches(r"(ide|sata|scsi|virtio)\d+", key);
    let can_boot = (is_disk || matches(r"(net|usb|hostpci)\d+", key)) && GuestKind::Qemu.key(key).is_some();
    ensure(can_boot, format!("invalid boot device '{key}'"))
});
pub const BOOT: Kind = props(&[opt("legacy", Kind::Pattern("[acdn]{1,4}")).default_key(), opt("order", BOOT_DEVICES)]);

const CPU_KEYS: Kind = props(&[
    opt("cputype", TEXT).default_key(),
    opt("flags", Kind::Pattern(r"[+-][\w.-]+(;[+-][\w.-]+)*")),
    opt("guest-phys-bits", int(32, 64)),
    opt("hidden", BOOL),
    opt("hv-vendor-id", Kind::Pattern("[a-zA-Z0-9]{1,12}")),
    opt("level", int_from(0)),
    opt("phys-bits", Kind::Pattern(r"host|[89]|[1-5]\d|6[0-4]")),
]);
const CPU_FLAGS: &str = "aes, amd-no-ssb, amd-ssbd, hv-evmcs, hv-tlbflush, ibpb, md-clear, nested-virt, pcid, pdpe1gb, \
                         spec-ctrl, ssbd, virt-ssbd";
pub const CPU: Kind = Kind::Format(|text| {
    let cpu = parse_props(CPU_KEYS, text, V9)?;
    let model = cpu.get("cputype").ok_or("CPU is missing cputype")?;
    cpu_models::check(model, V9)?;
    let mut flags = cpu.get("flags").into_iter().flat_map(|flags| flags.split(';'));
    let are_known = flags.all(|flag| CPU_FLAGS.split(", ").any(|known| known == flag.trim_start_matches(['+', '-'])));
    ensure(are_known, format!("VM-specific CPU flags must be a subset of: {CPU_FLAGS}"))
});

pub const CUSTOM_CLOUD_INIT: Kind = props(&[
    opt("meta", formats::VOLUME_ID),
    opt("network", formats::VOLUME_ID),
    opt("user", formats::VOLUME_ID),
    opt("vendor", formats::VOLUME_ID),
]);
pub const DIRECTORY: Kind = props(&[
    req("dirid", formats::CONFIG_ID).default_key(),
    opt("cache", one_of(&["auto", "always", "metadata", "never"])),
    opt("direct-io", BOOL),
    opt("expose-acl", BOOL),
    opt("expose-xattr", BOOL),
]);

const DISPLAYS: &[&str] = &[
    "cirrus",
    "qxl",
    "qxl2",
    "qxl3",
    "qxl4",
    "none",
    "serial0",
    "serial1",
    "serial2",
    "serial3",
    "std",
    "virtio",
    "virtio-gl",
    "vmware",
];
pub const DISPLAY: Kind = props(&[
    opt("type", one_of(DISPLAYS)).default_key(),
    opt("clipboard", one_of(&["vnc"])),
    opt("memory", int(4, 512)),
]);

pub const IP_CONFIG: Kind = props(&[
    opt("ip", IPV4_SETTING),
    opt("gw", formats::IPV4).requires("ip"),
    opt("ip6", IPV6_SETTING),
    opt("gw6", formats::IPV6).requires("ip6"),
]);

const MACHINE_TYPE: Kind =
    Kind::Pattern(r"pc|q35|pc(-i440fx|-q35)?-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?|virt(-\d+(\.\d+)+)?(\+pve\d+)?");
pub const MACHINE: Kind = props(&[
    opt("type", MACHINE_TYPE).max_length(40).default_key(),
    opt("aw-bits", number(32.0, 64.0)).since(V9),
    opt("enable-s3", BOOL),
    opt("enable-s4", BOOL),
    opt("viommu", one_of(&["intel", "virtio"])),
]);
pub const MEMORY: Kind = props(&[req("current", int_from(16)).default_key()]);

const NIC_MODELS: [&str; 14] = [
    "e1000",
    "e1000-82540em",
    "e1000-82544gc",
    "e1000-82545em",
    "e1000e",
    "i82551",
    "i82557b",
    "i82559er",
    "ne2k_isa",
    "ne2k_pci",
    "pcnet",
    "rtl8139",
    "virtio",
    "vmxnet3",
];
/// `<model>=<MAC>`, for each model.
const NIC_ALIASES: [Param; NIC_MODELS.len()] = {
    let (mut aliases, mut index) = ([opt("", TEXT); NIC_MODELS.len()], 0);
    while index < aliases.len() {
        aliases[index] = Param::key_alias(NIC_MODELS[index], "model", "macaddr");
        index += 1;
    }
    aliases
};
const NIC_KEYS: &[Param] = &[
    req("model", one_of(&NIC_MODELS)).default_key(),
    opt("bridge", Kind::Pattern(r"[\w.-]+")),
    opt("firewall", BOOL),
    opt("link_down", BOOL),
    opt("macaddr", formats::MAC),
    opt("mtu", int(1, 65_520)),
    opt("queues", int(0, 64)),
    opt("rate", number_from(0.0)),
    opt("tag", int(1, 4094)),
    opt("trunks", RANGES),
];
pub const NIC: Kind = props_of(&[NIC_KEYS, &NIC_ALIASES]);

pub const NUMA_NODE: Kind = props(&[
    req("cpus", RANGES),
    opt("hostnodes", RANGES),
    opt("memory", NUMBER),
    opt("policy", one_of(&["preferred", "bind", "interleave"])),
]);

const PCI_ADDRESSES: Kind = Kind::Pattern(
    r"([a-f0-9]{4,}:)?[a-f0-9]{2}:[a-f0-9]{2}(\.[a-f0-9])?(;([a-f0-9]{4,}:)?[a-f0-9]{2}:[a-f0-9]{2}(\.[a-f0-9])?)*",
);
pub const PCI: Kind = props(&[
    opt("host", PCI_ADDRESSES).default_key(),
    opt("mapping", formats::CONFIG_ID),
    opt("device-id", PCI_ID),
    opt("driver", one_of(&["vfio", "keep"])).since(V9),
    opt("legacy-igd", BOOL),
    opt("mdev", Kind::Pattern("[^/.:]+")),
    opt("pcie", BOOL),
    opt("rombar", BOOL),
    opt("romfile", Kind::Pattern("[^,;]+")),
    opt("sub-device-id", PCI_ID),
    opt("sub-vendor-id", PCI_ID),
    opt("vendor-id", PCI_ID),
    opt("x-vga", BOOL),
]);
pub const RNG: Kind = props(&[
    req("source", one_of(&["/dev/urandom", "/dev/random", "/dev/hwrng"])).default_key(),
    opt("max_bytes", INT),
    opt("period", INT),
]);
pub const SEV: Kind = props(&[
    req("type", one_of(&["std", "es", "snp"])).default_key(),
    opt("allow-smt", BOOL),
    opt("kernel-hashes", BOOL),
    opt("no-debug", BOOL),
    opt("no-key-sharing", BOOL),
]);
pub const SHARED_MEMORY: Kind = props(&[req("size", int_from(1)), opt("name", Kind::Pattern("[a-zA-Z0-9-]+"))]);
pub const SMBIOS: Kind = props(&[
    opt("base64", BOOL),
    opt("family", BASE64),
    opt("manufacturer", BASE64),
    opt("product", BASE64),
    opt("serial", BASE64),
    opt("sku", BASE64),
    opt("uuid", Kind::Pattern("[a-fA-F0-9]{8}(-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}")),
    opt("version", BASE64),
]);
pub const SPICE: Kind = props(&[opt("foldersharing", BOOL), opt("videostreaming", one_of(&["off", "all", "filter"]))]);
pub const TDX: Kind = props(&[
    req("type", one_of(&["tdx"])).default_key(),
    req("attestation", BOOL),
    opt("vsock-cid", int_from(2)),
    opt("vsock-port", int_from(0)),
]);
pub const USB: Kind = props(&[
    opt("host", Kind::Pattern(r"(?i)(0x)?[0-9a-f]{4}:(0x)?[0-9a-f]{4}|\d+-\d+(\.\d+)*|spice")).default_key(),
    opt("mapping", formats::CONFIG_ID),
    opt("usb3", BOOL),
]);
pub const WATCHDOG: Kind = props(&[
    opt("model", one_of(&["i6300esb", "ib700"])).default_key(),
    opt("action", one_of(&["reset", "shutdown", "poweroff", "pause", "debug", "none"])),
]);
