//! The attributes of each type of interface.

use super::interface::InterfaceType;
use super::kinds::{Comment, INTERFACE_NAME, VlanIds};
use super::rules;
use crate::table::kind::Line;
use crate::table::kind::{Address, Flag, Int, OneOf, Text, Words};
use crate::table::{Attr, Spec, derived, key, local};
use pve::network::OVS_CARDS;

pub const PRIVILEGES: &str = "`Sys.Audit` and `Sys.Modify` on `/nodes/<node>`.";
pub const ALL_VLANS: &str = "2-4094";

pub const TIMEOUT_RELOAD: Attr =
    local("timeout_reload", &Int::at_least(5), "How many seconds to wait for a reload.").or("100").also_computed();

const NAMES: Words = Words::unordered(&INTERFACE_NAME, " ");
const BOND_MODE: OneOf =
    OneOf(&["balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"]);

/// The attributes of every interface, followed by those given.
macro_rules! link_table {
    ($($own:expr),+ $(,)?) => {
        &[
            derived("id", &Text, "The node and the name, as `pve1:vmbr1`."),
            local("node_name", &Text, "The node that has the interface.").required().replaces(),
            local("name", &INTERFACE_NAME, "The name of the interface.").required().replaces().sent_as("iface"),
            key("mtu", &Int::within(1280, 65520).or_unset(0), "mtu", "The largest packet, in bytes."),
            key("comment", &Comment, "comments", "A note that the web interface shows."),
            local("reload", &Flag, "Reload the network after each change. If false, the change stays staged for \
                `proxmox_network_applier`.")
                .or("1")
                .also_computed(),
            TIMEOUT_RELOAD,
            $($own),+
        ]
    };
}

/// The same for an interface that can have addresses.
macro_rules! interface_table {
    ($($own:expr),+ $(,)?) => {
        link_table![
            key("address", &Address::CIDR4, "cidr", "The node's IPv4 address on this interface."),
            key("gateway", &Address::V4, "gateway", "The node's default IPv4 gateway. Only one interface may have it."),
            key("address6", &Address::CIDR6, "cidr6", "The node's IPv6 address on this interface."),
            key("gateway6", &Address::V6, "gateway6", "The node's default IPv6 gateway. Needs `address6`."),
            $($own),+
        ]
    };
}

const AUTOSTART: Attr = key("autostart", &Flag, "autostart", "Bring the interface up at boot and at a reload.")
    .or("1")
    .implied("0")
    .also_computed();

const BRIDGE_TABLE: &[Attr] = interface_table![
    AUTOSTART,
    key("ports", &NAMES, "bridge_ports", "The interfaces that the bridge joins."),
    // Proxmox takes `bridge_vlan_aware=0` for "on".
    key("vlan_aware", &Flag, "bridge_vlan_aware", "Carry tagged VLANs.").or_implied("0").quiet().also_computed(),
    key("vids", &VlanIds, "bridge_vids", "The VLANs that a VLAN-aware bridge carries. A new one carries all.")
        .implied(ALL_VLANS)
        .stays_when_removed()
        .also_computed(),
];

const VLAN_TABLE: &[Attr] = interface_table![
    AUTOSTART,
    key(
        "interface",
        &INTERFACE_NAME,
        "vlan-raw-device",
        "The parent interface. Not needed if the name gives it, as `eno1.10` does."
    )
    .also_computed(),
    key(
        "vlan",
        &Int::within(1, 4094).or_unset(0),
        "vlan-id",
        "The VLAN tag. Not needed if the name gives it, as `vlan10` does."
    )
    .also_computed(),
];

const BOND_TABLE: &[Attr] = interface_table![
    AUTOSTART,
    key("slaves", &NAMES, "slaves", "The interfaces that make up the bond.").required(),
    key("bond_mode", &BOND_MODE, "bond_mode", "How traffic is spread over the bond's interfaces.")
        .implied("balance-rr")
        .also_computed(),
    key("bond_primary", &INTERFACE_NAME, "bond-primary", "The member that `active-backup` prefers."),
    key(
        "bond_xmit_hash_policy",
        &OneOf(&["layer2", "layer2+3", "layer3+4"]),
        "bond_xmit_hash_policy",
        "The headers by which `balance-xor` and `802.3ad` pick a member.",
    ),
];

pub static BRIDGE: InterfaceType = InterfaceType {
    spec: Spec {
        names: &["proxmox_virtual_environment_network_linux_bridge", "proxmox_network_linux_bridge"],
        doc: "A Linux bridge on a node.",
        attrs: BRIDGE_TABLE,
        import_id: Some("pve1:vmbr1"),
        privileges: PRIVILEGES,
    },
    pve_type: "bridge",
    rules: rules::bridge,
};

pub static VLAN: InterfaceType = InterfaceType {
    spec: Spec {
        names: &["proxmox_virtual_environment_network_linux_vlan", "proxmox_network_linux_vlan"],
        doc: "A VLAN interface on a node.",
        attrs: VLAN_TABLE,
        import_id: Some("pve1:eno1.10"),
        privileges: PRIVILEGES,
    },
    pve_type: "vlan",
    rules: rules::vlan,
};

pub static BOND: InterfaceType = InterfaceType {
    spec: Spec {
        names: &["proxmox_network_linux_bond"],
        doc: "A Linux bond on a node. Name it `bond<N>`, or Proxmox will not take it as the parent of a VLAN.",
        attrs: BOND_TABLE,
        import_id: Some("pve1:bond1"),
        privileges: PRIVILEGES,
    },
    pve_type: "bond",
    rules: rules::bond,
};

const OVS_OPTIONS: Attr = key(
    "options",
    &Line,
    "ovs_options",
    "More options for `ovs-vsctl`, separated by spaces. Leave out the tag and the bond's mode.",
);
const OVS_TAG: Attr = key("vlan", &Int::within(1, 4094).or_unset(0), "ovs_tag", "The VLAN of its traffic.");
const ON_OVS_BRIDGE: Attr =
    key("bridge", &INTERFACE_NAME, "ovs_bridge", "The Open vSwitch bridge that it is a port of.").required().replaces();

const OVS_BRIDGE_TABLE: &[Attr] = interface_table![
    AUTOSTART,
    OVS_OPTIONS,
    key(
        "ports",
        &NAMES,
        OVS_CARDS,
        "The network cards that the bridge joins. Bonds and internal ports name their bridge themselves."
    ),
];

const OVS_BOND_TABLE: &[Attr] = link_table![
    ON_OVS_BRIDGE,
    OVS_TAG,
    OVS_OPTIONS,
    key("slaves", &NAMES, "ovs_bonds", "The network cards that make up the bond.").required(),
    key("bond_mode", &OVS_BOND_MODE, "bond_mode", "How traffic is spread over the cards.")
        .or_implied("active-backup")
        .also_computed(),
];

const OVS_BOND_MODE: OneOf = OneOf(&["active-backup", "balance-slb", "lacp-balance-slb", "lacp-balance-tcp"]);
const OVS_PORT_TABLE: &[Attr] = interface_table![ON_OVS_BRIDGE, OVS_TAG, OVS_OPTIONS];

const fn open_vswitch(
    names: &'static [&'static str],
    pve_type: &'static str,
    attrs: &'static [Attr],
    id: &'static str,
    doc: &'static str,
) -> InterfaceType {
    InterfaceType {
        spec: Spec { names, doc, attrs, import_id: Some(id), privileges: PRIVILEGES },
        pve_type,
        rules: rules::open_vswitch,
    }
}

#[rustfmt::skip]
pub static OPEN_VSWITCH: [InterfaceType; 3] = [
    open_vswitch(&["proxmox_network_ovs_bridge"], "OVSBridge", OVS_BRIDGE_TABLE, "pve1:vmbr2", "An Open vSwitch bridge. The node needs the package `openvswitch-switch`."),
    open_vswitch(&["proxmox_network_ovs_bond"], "OVSBond", OVS_BOND_TABLE, "pve1:bond2", "A bond of network cards on an Open vSwitch bridge. Its name must be `bond<N>`."),
    open_vswitch(&["proxmox_network_ovs_port"], "OVSIntPort", OVS_PORT_TABLE, "pve1:storage", "An internal port of an Open vSwitch bridge, which gives the node an address in one of its VLANs."),
];
