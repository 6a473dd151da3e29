//! The attributes of `proxmox_virtual_environment_container`.

use super::planning::raw_lines::RawLines;
use crate::resources::guest::planning::key::{ID_MAPS, RAW_LINES};
use crate::resources::guest::planning::kinds::{DNS_NAME, MAC, PublicKeys, SECONDS, STORAGE, VLAN, VOLUME};
use crate::resources::guest::planning::sizes::GIB;
use crate::resources::guest::planning::wanted_address::Patience;
use crate::resources::guest::planning::{attributes, extra, rollout, safeguards};
use crate::table::kind::TEXT_MAP;
use crate::table::kind::{Address, Decimal, Flag, Int, OneOf, Pattern, Text, Words};
use crate::table::{
    Attr, Capacity, Effect, Pairs, Pve, RootOnly, Slots, attr, block, derived, field, key, local, sub, write_only,
};

const OPTIONS: Words = Words::unordered(&OneOf(&["discard", "lazytime", "noatime", "nodev", "noexec", "nosuid"]), ";");
const MOUNT_PATH: Pattern = Pattern("[^,\n]+", "a path without a comma");

#[rustfmt::skip]
pub const CONTAINER: &[Attr] = &[
    attributes::ID, attributes::VM_ID, attributes::NODE_NAME, attributes::ALLOWED_NODES, attributes::CURRENT_NODE_NAME, attributes::MIGRATE,
    attributes::APPLY_IMPACT,
    attributes::CLONE,
    safeguards::RESTORE, attributes::DESCRIPTION, attributes::TAG_LIST, attributes::POOL_ID.unasked(""), attributes::TEMPLATE, attributes::PROTECTION,
    attributes::IS_STARTED, attributes::ON_BOOT.named("start_on_boot"), attributes::STARTUP, attributes::REBOOT_AFTER_UPDATE,
    attributes::STOP_ON_DESTROY, attributes::PURGE_ON_DESTROY,
    attributes::SWEEP_ON_DESTROY.or("0"),
    safeguards::BACKUP_ON_DESTROY,
    safeguards::SNAPSHOT_BEFORE_UPDATE,
    rollout::ROLLOUT,
    extra::EXTRA_CONFIG,
    key("lxc_config", &RawLines, RAW_LINES, "Raw lines of LXC's own configuration, such as `lxc.cap.drop: mknod`, in their order. They are written over SSH.").read_at_boot(),
    key("timezone", &Pattern(r"[\w+/-]+", "a time zone such as `Europe/Vienna`, or `host`"), "timezone", "The time zone. `host` is the node's.").needs_restart(),
    key("unprivileged", &Flag, "unprivileged", "Map the container's root to an ordinary user of the node. A clone keeps its template's setting.").or_implied("0").replaces_when_recorded().needs_restart(),
    key("hook_script_file_id", &VOLUME, "hookscript", "An executable snippet that runs as the container starts and stops.").or("").at_once().root_only(),
    key("environment_variables", &Pairs(&Text, '=', '\0'), "env", "The environment variables of the container's first process.").since(9, 1).needs_restart(),
    block("operating_system", Slots::Always, OPERATING_SYSTEM, "The archive that the container is made from. A clone does not need this block.").needs_restart(),
    block("initialization", Slots::Always, INITIALIZATION, "What Proxmox sets up inside the container.").needs_restart(),
    block("console", Slots::Always, CONSOLE, "The console.").needs_restart(),
    block("cpu", Slots::Always, CPU, "The processors.").at_once(),
    block("memory", Slots::Always, MEMORY, "The memory.").at_once(),
    block("features", Slots::Device("features"), FEATURES, "What the container may do. In a privileged container, even `nesting` can be changed only by root@pam.").needs_restart(),
    block("disk", Slots::Always, DISK, "The root volume.").needs_restart(),
    block("mount_point", Slots::Named("mount"), MOUNT_POINT, "Another volume, or a folder of the node. Removing the block keeps the volume.").at_most(256).takes_effect(Effect::AtOnceWhenAdded),
    block("device_passthrough", Slots::Numbered("dev"), DEVICE, "A device of the node.").at_most(128).needs_restart(),
    block("idmap", Slots::Listed(ID_MAPS), ID_MAP, "A range of users or groups mapped to the node's. It is written over SSH.").read_at_boot(),
    block("network_interface", Slots::Numbered("net"), NETWORK_INTERFACE, "A network interface. The first is `net0`.").at_most(32).at_once(),
    block("wait_for_ip", Slots::Optional, WAIT_FOR_IP, "The addresses that a start waits for. By default, a start waits ten seconds for any address."),
    derived("ipv4", &TEXT_MAP, "An IPv4 address of each interface, by its name."),
    derived("ipv6", &TEXT_MAP, "An IPv6 address of each interface, by its name."),
    local("timeout_create", &SECONDS, "Seconds to wait for the creation, and for a start.").or("1800"),
    safeguards::TIMEOUT_BACKUP,
    local("timeout_clone", &SECONDS, "Seconds to wait for the clone.").or("1800"),
    local("timeout_migrate", &SECONDS, "Seconds to wait for a migration. By default, `timeout_update`."),
    local("timeout_update", &SECONDS, "Seconds to wait for each change.").or("1800"),
    local("timeout_delete", &SECONDS, "Seconds to wait for a shutdown before cutting the power.").or("60"),
    local("timeout_start", &SECONDS, "Has no effect.").or("300").deprecated("It has no effect. A start may take `timeout_create`."),
];

#[rustfmt::skip]
const OPERATING_SYSTEM: &[Attr] = &[
    local("template_file_id", &VOLUME, "The archive to unpack, such as `local:vztmpl/debian.tar.zst`.").history().replaces_when_recorded().sent_as("ostemplate"),
    key("type", &Text, "ostype", "The distribution, such as `debian`. Proxmox sets up nothing inside an `unmanaged` one.").or("unmanaged"),
];

#[rustfmt::skip]
const INITIALIZATION: &[Attr] = &[
    key("hostname", &DNS_NAME, "hostname", "The host name. By default, `CT` and the vmid.").chosen().or("").at_once(),
    key("entrypoint", &Text, "entrypoint", "The command to run in place of `/sbin/init`.").or("").since(9, 1),
    block("dns", Slots::Optional, DNS, "Name resolution. By default the container gets its node's."),
    block("ip_config", Slots::Numbered("ipconfig"), IP_CONFIG, "The addresses of one interface. The first block is for the first `network_interface`, and so on.").at_most(32).at_once(),
    block("user_account", Slots::Optional, USER_ACCOUNT, "Root's credentials. Proxmox takes them only when it creates a container from an archive, so a change replaces the container."),
];

#[rustfmt::skip]
const DNS: &[Attr] = &[
    key("domain", &Text, "searchdomain", "The search domain.").or(""),
    key("servers", &Words::ordered(&Text, " "), "nameserver", "The name servers."),
    local("server", &Text, "One name server.").or("").deprecated("Use `servers`."),
];

const IP_CONFIG: &[Attr] =
    &[block("ipv4", Slots::Optional, IPV4, "IPv4."), block("ipv6", Slots::Optional, IPV6, "IPv6.")];

const IPV4: &[Attr] = &[
    field("address", &Address { words: &["dhcp", "manual"], ..Address::CIDR4 }, "ip", "The address.").or(""),
    attributes::GATEWAY4,
];

const IPV6: &[Attr] = &[
    field("address", &Address { words: &["dhcp", "auto", "manual"], ..Address::CIDR6 }, "ip6", "The address.").or(""),
    attributes::GATEWAY6,
];

const PASSWORD: Pattern = Pattern("(?s).{5,}", "at least 5 characters long");

#[rustfmt::skip]
const USER_ACCOUNT: &[Attr] = &[
    local("keys", &PublicKeys, "The SSH public keys that may log in.").history().replaces_when_recorded().sent_as("ssh-public-keys"),
    local("password", &PASSWORD, "The password.").or("").sensitive().must_be_recorded().replaces_when_recorded(),
    write_only::secret("password_wo", &PASSWORD),
    write_only::version("password_wo_version", "Change this to replace the container with one that has the new `password_wo`.").replaces_when_recorded(),
];

#[rustfmt::skip]
const CONSOLE: &[Attr] = &[
    key("enabled", &Flag, "console", "Give the container `/dev/console`.").or_implied("1"),
    key("type", &OneOf(&["tty", "console", "shell"]), "cmode", "What Proxmox's console opens.").or_implied("tty"),
    key("tty_count", &Int::within(0, 6), "tty", "The number of terminals.").or_implied("2"),
];

#[rustfmt::skip]
const CPU: &[Attr] = &[
    key("architecture", &OneOf(&["amd64", "i386", "arm64", "armhf", "riscv32", "riscv64"]), "arch", "The architecture.").or_implied("amd64").needs_restart(),
    key("cores", &Int::within(1, 8192).or_unset(0), "cores", "The number of cores that the container may use. 0 is all of them.").or("1"),
    key("limit", &Decimal(8192.0), "cpulimit", "A limit on CPU time, as a number of host CPUs. 0 is no limit.").or("0"),
    key("units", &Int::within(1, 500_000).or_unset(0), "cpuunits", "The container's share of CPU time, relative to other guests, when CPUs are scarce.").also_computed(),
];

const MEMORY: &[Attr] = &[
    key("dedicated", &Int::at_least(16), "memory", "Memory in MiB.").or_implied("512"),
    key("swap", &Int::at_least(0), "swap", "Swap in MiB.").or("0").implied("512"),
];

const fn switch(name: &'static str, sub_key: &'static str, doc: &'static str) -> Attr {
    field(name, &Flag, sub_key, doc).or_implied("0").quiet()
}

const FEATURES: &[Attr] = &[
    switch("nesting", "nesting", "Allow containers inside this container. Recent versions of systemd need this."),
    switch("fuse", "fuse", "Let the container mount FUSE file systems.").root_only(),
    switch("keyctl", "keyctl", "Let the container use the kernel's key rings, as Docker does.").root_only(),
    switch("mknod", "mknod", "Let the container create certain device nodes.").root_only(),
    field(
        "mount",
        &Words::unordered(&Text, ";"),
        "mount",
        "The types of file system that the container may mount, such as `nfs`.",
    )
    .root_only(),
];

#[rustfmt::skip]
const DISK: &[Attr] = &[
    sub("datastore_id", &STORAGE, ("rootfs", "source"), "The storage. Changing it moves the volume.").or("local"),
    sub("size", &GIB, ("rootfs", "size"), "The size in GiB, which may have a fraction. It can only grow.").chosen().or("4G").at_once(),
    sub("path_in_datastore", &Text, ("rootfs", "volid"), "The volume's id.").computed().at_once(),
    sub("acl", &Flag, ("rootfs", "acl"), "Turn POSIX ACLs on.").or_implied("0").quiet(),
    sub("quota", &Flag, ("rootfs", "quota"), "Turn user quotas on.").or_implied("0").quiet(),
    sub("replicate", &Flag, ("rootfs", "replicate"), "Include the volume in replication, as Proxmox does unless told otherwise.").also_computed().implied("1").quiet(),
    sub("mount_options", &OPTIONS, ("rootfs", "mountoptions"), "Options of the mount.").never_null(),
];

#[rustfmt::skip]
const MOUNT_POINT: &[Attr] = &[
    attr("path", &MOUNT_PATH, Pve::Slot, "Where the volume is mounted in the container. Ferrox identifies the mount point by this path.").required(),
    field("volume", &Text, "source", "A storage for a new volume, the id of an existing volume, or a path on the node. Naming another storage moves the volume.").required().root_only_for(RootOnly::PATH),
    field("size", &Capacity, "size", "The size of a volume, such as `10G`. It can only grow.").chosen().at_once(),
    field("path_in_datastore", &Text, "volid", "The volume's id.").computed().at_once(),
    switch("acl", "acl", "Turn POSIX ACLs on."),
    switch("backup", "backup", "Include the volume in backups."),
    switch("quota", "quota", "Turn user quotas on."),
    switch("read_only", "ro", "Mount the volume read-only."),
    switch("shared", "shared", "Say that every node has this path, so that the container may migrate."),
    field("keep_attributes", &Flag, "keepattrs", "Give the volume the owner and the mode of the folder that it is mounted on.").implied("0").quiet().since(9, 0),
    field("idmap", &Pattern(r"passthrough|[ug](:\d+){3}(;[ug](:\d+){3})*", "`passthrough`, or ranges such as `u:1000:1005:1`, separated by `;`"), "idmap", "Maps users and groups for this mount alone.").since(9, 2),
    field("replicate", &Flag, "replicate", "Include the volume in replication.").or_implied("1").quiet(),
    field("mount_options", &OPTIONS, "mountoptions", "Options of the mount.").never_null(),
];

#[rustfmt::skip]
const DEVICE: &[Attr] = &[
    field("path", &Pattern("/dev/.+", "a path under `/dev`"), "path", "The device.").main().required().root_only(),
    field("mode", &Pattern("0[0-7]{3}", "four octal digits, such as `0660`"), "mode", "The device's permissions in the container.").or_implied("0660"),
    field("uid", &Int::at_least(0), "uid", "The user id of the device's owner in the container.").implied("0"),
    field("gid", &Int::at_least(0), "gid", "The id of the device's group in the container.").implied("0"),
    switch("deny_write", "deny-write", "Forbid writing to the device."),
];

const ID_MAP: &[Attr] = &[
    field("type", &OneOf(&["uid", "gid"]), "type", "Whether users or groups are mapped.").required(),
    field("container_id", &Int::at_least(0), "container", "The first id in the container.").required(),
    field("host_id", &Int::at_least(0), "host", "The first id on the node.").required(),
    field("size", &Int::at_least(1), "size", "The number of ids.").required(),
];

#[rustfmt::skip]
const NETWORK_INTERFACE: &[Attr] = &[
    attr("enabled", &Flag, Pve::Switch, "Whether the interface exists. Disabling one does not renumber the interfaces after it.").or("1"),
    field("name", &Pattern(r"[\w.-]+", "the name of an interface, such as `eth0`"), "name", "The interface's name in the container.").required(),
    field("bridge", &Text, "bridge", "The bridge or VNet that the interface is plugged into.").or("vmbr0"),
    field("mac_address", &MAC, "hwaddr", "The MAC address.").chosen(),
    switch("firewall", "firewall", "Apply Proxmox's firewall to the interface."),
    switch("host_managed", "host-managed", "Have the node set the interface's addresses, for a container that cannot set them itself.").since(9, 1),
    field("disconnected", &Flag, "link_down", "Disconnect the interface, as if its cable were pulled.").implied("0").quiet(),
    field("trunks", &Pattern(r"\d+(;\d+)*", "numbers separated by `;`, such as `10;20`"), "trunks", "The tagged VLANs that may pass."),
    field("mtu", &Int::within(64, 65535).or_unset(0), "mtu", "The MTU.").or("0"),
    field("rate_limit", &Decimal(f64::INFINITY), "rate", "The most MB per second. 0 is no limit.").or("0"),
    field("vlan_id", &VLAN, "tag", "The VLAN of the interface's traffic.").or("0"),
];

const WAIT_FOR_IP: &[Attr] = &[
    attributes::WAIT_FOR_IPV4,
    attributes::WAIT_FOR_IPV6,
    attributes::WAIT_FOR_CIDRS,
    attributes::WAIT_FOR_INTERFACES,
    local(
        "timeout",
        &Patience,
        "How long to wait, such as `2m`. By default `timeout_create`, or ten seconds if any address will do.",
    ),
];
