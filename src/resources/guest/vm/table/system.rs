//! Processors, memory and firmware.

use crate::resources::guest::planning::kinds::COUNT;
use crate::resources::guest::vm::kinds::{Base64, RANGES};
use crate::table::kind::{AnyCase, Decimal, Flag, Int, OneOf, Pattern, Text, Words};
use crate::table::{Attr, Effect, Pve, attr, field, key, sub};

pub const CPU_SET: Pattern =
    Pattern(r"\d+(-\d+)?(,\d+(-\d+)?)*", "numbers or ranges separated by commas, such as `0-3,8`");
pub const CPU_FLAG: Pattern = Pattern(r"[+-][\w.-]+", "a flag with `+` or `-` in front, such as `+aes`");
const UUID: Pattern = Pattern(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "a UUID");

#[rustfmt::skip]
pub const CPU: &[Attr] = &[
    key("cores", &Int::at_least(1), "cores", "Cores in each socket.").or_implied("1"),
    key("sockets", &Int::at_least(1), "sockets", "Sockets.").or_implied("1"),
    sub("type", &Text, ("cpu", "cputype"), "The model that the guest sees, such as `host` or `x86-64-v2-AES`.").main().or("qemu64").implied("kvm64"),
    sub("flags", &Words::unordered(&CPU_FLAG, ";"), ("cpu", "flags"), "Features to turn on or off.").never_null(),
    sub("hidden", &Flag, ("cpu", "hidden"), "Keep the guest from seeing that it runs under KVM.").implied("0"),
    key("hotplugged", &COUNT, "vcpus", "How many of the cores are plugged in.").or("0").hot_plugs("cpu"),
    key("limit", &Decimal(128.0), "cpulimit", "A limit on CPU time, as a number of host CPUs. 0 is no limit.").or("0").at_once(),
    key("units", &Int::within(1, 262_144).or_unset(0), "cpuunits", "The VM's share of CPU time, relative to other guests, when CPUs are scarce.").also_computed().never_null().at_once(),
    key("numa", &Flag, "numa", "Show the guest a NUMA topology.").or_implied("0"),
    key("affinity", &CPU_SET, "affinity", "The host CPUs that may run the guest.").or("").root_only(),
    key("architecture", &OneOf(&["x86_64", "aarch64"]), "arch", "The architecture.").or_implied("x86_64").quiet().root_only(),
];

#[rustfmt::skip]
pub const MEMORY: &[Attr] = &[
    sub("dedicated", &Int::at_least(16), ("memory", "current"), "Memory in MiB.").main().or_implied("512").hot_plugs("memory"),
    key("floating", &Int::at_least(0), "balloon", "The least MiB that ballooning leaves the guest. 0 turns it off.").or_implied("0").takes_effect(Effect::AtOnceWhileOn),
    sub("shared", &COUNT, ("ivshmem", "size"), "MiB shared with the host.").or("0").root_only(),
    key("hugepages", &OneOf(&["2", "1024", "any"]), "hugepages", "The size of huge pages in MiB.").or("").root_only(),
    key("keep_hugepages", &Flag, "keephugepages", "Keep the huge pages reserved while the VM is off.").or_implied("0").quiet().root_only(),
];

#[rustfmt::skip]
pub const NUMA: &[Attr] = &[
    attr("device", &Pattern("numa[0-7]", "a slot from `numa0` to `numa7`"), Pve::Slot, "Which of the guest's NUMA nodes this block describes.").required(),
    field("cpus", &RANGES, "cpus", "The guest's CPUs in this NUMA node.").required(),
    field("memory", &Int::at_least(0), "memory", "The memory of this NUMA node, in MiB.").required(),
    field("hostnodes", &RANGES, "hostnodes", "The host's NUMA nodes that provide the memory."),
    field("policy", &OneOf(&["preferred", "bind", "interleave"]), "policy", "How memory is taken from the host's NUMA nodes.").or("preferred"),
];

pub const OPERATING_SYSTEM: &[Attr] =
    &[key("type", &Text, "ostype", "The kind of system, such as `l26` for Linux or `win11`.").or_implied("other")];

pub const SMBIOS: &[Attr] = &[
    sub("uuid", &AnyCase(&UUID), ("smbios1", "uuid"), "The machine's UUID.").chosen(),
    sub("family", &Base64, ("smbios1", "family"), "The product family.").or(""),
    sub("manufacturer", &Base64, ("smbios1", "manufacturer"), "The maker.").or(""),
    sub("product", &Base64, ("smbios1", "product"), "The product name.").or(""),
    sub("serial", &Base64, ("smbios1", "serial"), "The serial number.").or(""),
    sub("sku", &Base64, ("smbios1", "sku"), "The stock number.").or(""),
    sub("version", &Base64, ("smbios1", "version"), "The product version.").or(""),
];

#[rustfmt::skip]
pub const AMD_SEV: &[Attr] = &[
    field("type", &OneOf(&["std", "es", "snp"]), "type", "The generation of SEV.").main().or("std").root_only(),
    field("allow_smt", &Flag, "allow-smt", "Allow simultaneous multithreading, for `snp`.").or_implied("1").quiet(),
    field("kernel_hashes", &Flag, "kernel-hashes", "Include the kernel's hashes in the measurement of the guest at launch.").or_implied("0"),
    field("no_debug", &Flag, "no-debug", "Forbid debugging the guest.").or_implied("0"),
    field("no_key_sharing", &Flag, "no-key-sharing", "Forbid sharing keys with other guests.").or_implied("0"),
];
