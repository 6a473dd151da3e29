//! The keys of a container's configuration.

use crate::Version::V9;
use crate::guest::schema::{IPV4_SETTING, IPV6_SETTING, STARTUP, TAGS};
use crate::schema::formats::{self, ensure};
use crate::schema::{
    BOOL, Kind, NUMBER, Param, TEXT, int, int_from, matches, number, one_of, opt, props, props_of, req,
};

pub const OS_TYPES: &[&str] = &[
    "debian",
    "devuan",
    "ubuntu",
    "centos",
    "fedora",
    "opensuse",
    "archlinux",
    "alpine",
    "gentoo",
    "nixos",
    "unmanaged",
];
const LOCKS: &[&str] = &[
    "backup",
    "create",
    "destroyed",
    "disk",
    "fstrim",
    "migrate",
    "mounted",
    "rollback",
    "snapshot",
    "snapshot-delete",
];
const NAME: Kind = Kind::Pattern(r"[\w.-]+");

fn plain_path(path: &str) -> Result<(), String> {
    ensure(!matches(r".*/\.\.?(/.*)?|\.\./.*", path), format!("{path} contains illegal character sequences"))
}

const MOUNT_OPTIONS: Kind =
    Kind::Pattern("(discard|lazytime|noatime|nodev|noexec|nosuid)(;(discard|lazytime|noatime|nodev|noexec|nosuid))*");
const VOLUME: &[Param] = &[
    req("volume", Kind::Format(plain_path)).default_key(),
    opt("acl", BOOL),
    opt("idmap", Kind::Pattern(r"passthrough|[ug]:\d+:\d+:[1-9]\d*(;[ug]:\d+:\d+:[1-9]\d*)*"))
        .since_release(crate::Release::V9_2),
    opt("mountoptions", MOUNT_OPTIONS),
    opt("quota", BOOL),
    opt("replicate", BOOL),
    opt("ro", BOOL),
    opt("shared", BOOL),
    opt("size", formats::DISK_SIZE),
];
const MOUNT: &[Param] = &[req("mp", Kind::Format(plain_path)), opt("backup", BOOL), opt("keepattrs", BOOL).since(V9)];
const DEVICE_PATH: Kind = Kind::Format(|path| {
    plain_path(path)?;
    ensure(path.starts_with("/dev/"), format!("{path} is not a valid device path"))
});
const DEVICE: Kind = props(&[
    opt("path", DEVICE_PATH).default_key(),
    opt("deny-write", BOOL),
    opt("gid", int_from(0)),
    opt("mode", Kind::Pattern("0[0-7]{3}")),
    opt("uid", int_from(0)),
]);
pub const FEATURES: Kind = props(&[
    opt("force_rw_sys", BOOL),
    opt("fuse", BOOL),
    opt("keyctl", BOOL),
    opt("mknod", BOOL),
    opt("mount", Kind::Pattern(r"[\w; ]+")),
    opt("nesting", BOOL),
]);
pub const NIC: Kind = props(&[
    req("name", NAME),
    opt("bridge", NAME),
    opt("firewall", BOOL),
    opt("gw", formats::IPV4),
    opt("gw6", formats::IPV6),
    opt("host-managed", BOOL).since(V9),
    opt("hwaddr", formats::MAC),
    opt("ip", IPV4_SETTING),
    opt("ip6", IPV6_SETTING),
    opt("link_down", BOOL),
    opt("mtu", int(64, 65_535)),
    opt("rate", NUMBER),
    opt("tag", int(1, 4094)),
    opt("trunks", Kind::Pattern(r"\d+(;\d+)*")),
    opt("type", one_of(&["veth"])),
]);
const ENVIRONMENT: Kind = Kind::Pattern(r"\w+=[^\x00-\x08\x10-\x1F\x7F]*(\x00\w+=[^\x00-\x08\x10-\x1F\x7F]*)*");

pub const CONFIG: &[Param] = &[
    opt("arch", one_of(&["amd64", "i386", "arm64", "armhf", "riscv32", "riscv64"])),
    opt("cmode", one_of(&["shell", "console", "tty"])),
    opt("console", BOOL),
    opt("cores", int(1, 8192)),
    opt("cpulimit", number(0.0, 8192.0)),
    opt("cpuunits", int(0, 500_000)),
    opt("debug", BOOL),
    opt("description", TEXT).max_length(8192),
    opt("dev", DEVICE).indexed(256),
    opt("entrypoint", Kind::Pattern(r"[^\x00-\x08\x10-\x1F\x7F]+")).since(V9),
    opt("env", ENVIRONMENT).since(V9),
    opt("features", FEATURES),
    opt("hookscript", formats::VOLUME_ID),
    opt("hostname", formats::DNS_NAME).max_length(255),
    opt("lock", one_of(LOCKS)),
    opt("memory", int_from(16)),
    opt("mp", props_of(&[VOLUME, MOUNT])).indexed(256),
    opt("nameserver", Kind::List(|server| formats::ip(server.split('%').next().unwrap_or_default()))),
    opt("net", NIC).indexed(32),
    opt("onboot", BOOL),
    opt("ostype", one_of(OS_TYPES)),
    opt("protection", BOOL),
    opt("rootfs", props(VOLUME)),
    opt("searchdomain", Kind::List(formats::dns_name)),
    opt("startup", STARTUP),
    opt("swap", int_from(0)),
    opt("tags", TAGS),
    opt("template", BOOL),
    opt("timezone", Kind::Pattern(r"[\w+/-]+")),
    opt("tty", int(0, 6)),
    opt("unprivileged", BOOL),
    opt("unused", props(&[req("volume", formats::VOLUME_ID).default_key()])).indexed(256),
];
