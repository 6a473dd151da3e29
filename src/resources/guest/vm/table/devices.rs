//! Network cards and other devices.

use crate::resources::guest::planning::kinds::{COUNT, MAC, VLAN};
use crate::resources::guest::vm::kinds::RANGES;
use crate::table::kind::{Decimal, Flag, Int, OneOf, Pattern, Text};
use crate::table::{Attr, Pve, RootOnly, attr, field};

const OF_THE_HOST: RootOnly = RootOnly { covers: |text| !text.is_empty() && text != "spice", action: "name a device" };
const ROM_FILE: RootOnly =
    RootOnly { action: "set it in Proxmox VE 9.2, and in late updates of 8.4", ..RootOnly::UNLESS_REMOVED };

#[rustfmt::skip]
pub const NETWORK_DEVICE: &[Attr] = &[
    attr("enabled", &Flag, Pve::Switch, "Whether the card exists. Disabling one does not renumber the cards after it.").or("1"),
    field("model", &Text, "model", "The kind of card, such as `virtio` or `e1000`.").or("virtio"),
    field("mac_address", &MAC, "macaddr", "The MAC address.").chosen(),
    field("bridge", &Text, "bridge", "The bridge or VNet that the interface is plugged into.").or("vmbr0").at_once(),
    field("disconnected", &Flag, "link_down", "Disconnect the card, as if its cable were pulled.").or_implied("0").quiet().at_once(),
    field("firewall", &Flag, "firewall", "Apply Proxmox's firewall to the interface.").or_implied("0").at_once(),
    field("mtu", &Int::within(1, 65520).or_unset(0), "mtu", "The MTU of a VirtIO card. 1 means the bridge's MTU.").or("0"),
    field("queues", &Int::within(1, 64).or_unset(0), "queues", "The number of packet queues.").or("0"),
    field("rate_limit", &Decimal(f64::INFINITY), "rate", "The most MB per second. 0 is no limit.").or("0").at_once(),
    field("trunks", &RANGES, "trunks", "The tagged VLANs that may pass.").never_null().at_once(),
    field("vlan_id", &VLAN, "tag", "The VLAN of untagged traffic.").or("0").at_once(),
];

#[rustfmt::skip]
pub const AUDIO_DEVICE: &[Attr] = &[
    attr("enabled", &Flag, Pve::Switch, "Whether the card exists.").or("1"),
    field("device", &OneOf(&["intel-hda", "ich9-intel-hda", "AC97"]), "device", "The kind of card.").or("intel-hda"),
    field("driver", &OneOf(&["spice", "none"]), "driver", "Where the sound goes.").or_implied("spice"),
];

#[rustfmt::skip]
pub const HOSTPCI: &[Attr] = &[
    attr("device", &Pattern(r"hostpci(\d|1[0-5])", "a slot from `hostpci0` to `hostpci15`"), Pve::Slot, "The slot.").required(),
    field("mapping", &Text, "mapping", "The name of the device's hardware mapping."),
    field("id", &Text, "host", "The device's PCI address, in place of a mapping.").main().root_only_for(RootOnly::UNLESS_REMOVED),
    field("mdev", &Text, "mdev", "The type of a mediated device."),
    field("pcie", &Flag, "pcie", "Attach the device by PCI Express, on a `q35` machine.").or_implied("0"),
    field("rom_file", &Text, "romfile", "A ROM image in `/usr/share/kvm`.").root_only_for(ROM_FILE),
    field("rombar", &Flag, "rombar", "Show the guest the device's ROM.").or("0").implied("1"),
    field("xvga", &Flag, "x-vga", "Make the device the primary GPU.").or_implied("0"),
];

#[rustfmt::skip]
pub const RNG: &[Attr] = &[
    field("source", &OneOf(&["/dev/urandom", "/dev/random", "/dev/hwrng"]), "source", "The host's device.").main().required(),
    field("max_bytes", &COUNT, "max_bytes", "The most bytes in each period.").also_computed().or_implied("1024"),
    field("period", &COUNT, "period", "The period in milliseconds.").also_computed().or_implied("1000"),
];

#[rustfmt::skip]
pub const SERIAL_DEVICE: &[Attr] = &[
    attr("device", &Pattern("socket|/dev/.+", "`socket` or a path under `/dev`"), Pve::Whole, "What the port is connected to on the host.").or("socket").root_only_for(RootOnly::PATH),
];

#[rustfmt::skip]
pub const USB: &[Attr] = &[
    field("mapping", &Text, "mapping", "The name of the device's hardware mapping."),
    field("host", &Text, "host", "`spice`, or the device's id or port, in place of a mapping.").main().root_only_for(OF_THE_HOST),
    field("usb3", &Flag, "usb3", "Attach the device by USB 3.").or_implied("0"),
];

#[rustfmt::skip]
pub const VGA: &[Attr] = &[
    field("type", &Text, "type", "The kind of card, such as `qxl`, `serial0` or `none`.").main().or_implied("std"),
    field("memory", &Int::within(4, 512).or_unset(0), "memory", "The card's memory in MiB.").or_implied("16"),
    field("clipboard", &OneOf(&["vnc"]), "clipboard", "Share the clipboard over VNC.").or(""),
];

#[rustfmt::skip]
pub const VIRTIOFS: &[Attr] = &[
    field("mapping", &Text, "dirid", "The name of the folder's hardware mapping.").main().required(),
    field("cache", &OneOf(&["auto", "always", "metadata", "never"]), "cache", "What the guest may cache.").or_implied("auto"),
    field("direct_io", &Flag, "direct-io", "Honour the guest's `O_DIRECT`.").or_implied("0"),
    field("expose_acl", &Flag, "expose-acl", "Pass POSIX ACLs through.").or_implied("0"),
    field("expose_xattr", &Flag, "expose-xattr", "Pass extended attributes through.").or_implied("0"),
];

const WATCHDOG_ACTION: OneOf = OneOf(&["none", "reset", "shutdown", "poweroff", "pause", "debug"]);

pub const WATCHDOG: &[Attr] = &[
    attr("enabled", &Flag, Pve::Switch, "Whether the watchdog exists.").or("0"),
    field("model", &OneOf(&["i6300esb", "ib700"]), "model", "The kind of chip.").main().or_implied("i6300esb"),
    field("action", &WATCHDOG_ACTION, "action", "What happens when the guest stops resetting the watchdog.").or("none"),
];
