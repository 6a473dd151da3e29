//! The firewall's options for the cluster, a node and a guest.

use tfplug::{Diagnostics, Value};

use super::scope::{self, PRIVILEGES, by_guest};
use crate::engine::{Hooks, ID, Object, SETTABLE_ID, both_names};
use crate::table::kind::{Flag, Int, OneOf, Pattern, Text};
use crate::table::{Attr, Slots, Spec, block, field, identifier, key, local, toggle};

pub const LOG_LEVEL: OneOf = OneOf(&["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", "nolog"]);
const POLICY: OneOf = OneOf(&["ACCEPT", "REJECT", "DROP"]);
const INPUT_POLICY: Attr =
    key("input_policy", &POLICY, "policy_in", "What happens to incoming traffic that no rule matches.")
        .or_implied("DROP");
const OUTPUT_POLICY: Attr =
    key("output_policy", &POLICY, "policy_out", "What happens to outgoing traffic that no rule matches.")
        .or_implied("ACCEPT");
const LOG_IN: Attr = log_level("log_level_in", "The log level for incoming traffic that the policy stops.");
const LOG_OUT: Attr = log_level("log_level_out", "The log level for outgoing traffic that the policy stops.");

pub const fn log_level(name: &'static str, doc: &'static str) -> Attr {
    key(name, &LOG_LEVEL, name, doc).or_implied("nolog")
}

#[rustfmt::skip]
const RATE_LIMIT: &[Attr] = &[
    field("enabled", &Flag, "enable", "Limit how many packets are logged.").main().or_implied("1"),
    field("burst", &Int::at_least(0), "burst", "How many packets are logged before the rate applies.").or_implied("5"),
    field("rate", &Pattern(r"[1-9]\d*/(second|minute|hour|day)", "a rate such as `5/minute`"), "rate", "How many packets are logged once `burst` is used up.").or_implied("1/second"),
];

#[rustfmt::skip]
const CLUSTER_TABLE: &[Attr] = &[
    SETTABLE_ID, INPUT_POLICY, OUTPUT_POLICY,
    key("enabled", &Flag, "enable", "Turn the firewall on. Allow the API's port first, unless you reach it from the nodes' own network.").implied("0"),
    key("ebtables", &Flag, "ebtables", "Filter on the link layer too.").implied("1").unasked("0"),
    key("forward_policy", &OneOf(&["ACCEPT", "DROP"]), "policy_forward", "What happens to forwarded traffic that no rule matches.").or_implied("ACCEPT"),
    block("log_ratelimit", Slots::Device("log_ratelimit"), RATE_LIMIT, "A limit on how many packets are logged."),
];

const CLUSTER_SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_cluster_firewall"],
    doc: "The firewall's options for the whole cluster. A destroy leaves them as they are.",
    attrs: CLUSTER_TABLE,
    import_id: Some("cluster"),
    privileges: PRIVILEGES,
};

pub static CLUSTER: Object = Object::settings(CLUSTER_SPEC, "firewall options", "/cluster/firewall/options")
    .id("cluster-firewall")
    .imported_as("")
    .with_digest();

#[rustfmt::skip]
const NODE_TABLE: &[Attr] = &[
    ID, LOG_IN.also_computed(), LOG_OUT.also_computed(),
    identifier("node_name", &Text, "The node."),
    toggle("enabled", "enable", true, "Apply the firewall to the node.").or("1"),
    log_level("log_level_forward", "The log level for forwarded traffic that the policy stops.").also_computed(),
    log_level("smurf_log_level", "How smurf packets are logged.").also_computed(),
    log_level("tcp_flags_log_level", "How packets with illegal TCP flags are logged.").also_computed(),
    toggle("ndp", "ndp", true, "Allow IPv6 neighbour discovery.").or("1"),
    toggle("nftables", "nftables", false, "Use the firewall that is built on nftables.").or("0"),
    toggle("nosmurfs", "nosmurfs", true, "Drop smurf packets.").or("1"),
    key("nf_conntrack_max", &Int::at_least(32768), "nf_conntrack_max", "The most connections to track.").also_computed().or_implied("262144"),
    key("nf_conntrack_tcp_timeout_established", &Int::at_least(7875), "nf_conntrack_tcp_timeout_established", "Seconds until an idle connection is forgotten.").also_computed().or_implied("432000"),
];

const NODE_SPEC: Spec = Spec {
    names: both_names!("node_firewall"),
    doc: "The firewall's options for one node. A destroy puts Proxmox's defaults back.",
    attrs: NODE_TABLE,
    import_id: Some("pve1"),
    privileges: PRIVILEGES,
};

pub static NODE: Object = Object::settings(NODE_SPEC, "firewall options of", "/nodes/{node_name}/firewall/options")
    .with_digest()
    .resets_on_destroy();

#[rustfmt::skip]
const GUEST_TABLE: &[Attr] = &[
    SETTABLE_ID, scope::VM_ID, scope::CONTAINER_ID, INPUT_POLICY, OUTPUT_POLICY, LOG_IN, LOG_OUT,
    local("node_name", &Text, "The node of the guest.").required(),
    key("enabled", &Flag, "enable", "Apply the firewall to the guest's network cards that have `firewall = true`.").or_implied("0"),
    key("dhcp", &Flag, "dhcp", "Allow DHCP.").or_implied("0"),
    key("ndp", &Flag, "ndp", "Allow IPv6 neighbour discovery.").or("0").implied("1"),
    key("radv", &Flag, "radv", "Let the guest send router advertisements.").or("1").implied("0"),
    key("macfilter", &Flag, "macfilter", "Drop packets that the guest sends from a MAC address other than its own.").or_implied("1"),
    key("ipfilter", &Flag, "ipfilter", "Drop packets that the guest sends from an IP address other than its own.").implied("0").never_null(),
];

const GUEST_SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_firewall_options"],
    doc: "The firewall's options for one guest. A destroy leaves them as they are.",
    attrs: GUEST_TABLE,
    import_id: Some("vm/pve1/100"),
    privileges: PRIVILEGES,
};

pub static GUEST: Object = Object::settings(GUEST_SPEC, "firewall options of", by_guest!(path "options"))
    .imported_as(by_guest!(id ""))
    .with_digest()
    .filed_under(&scope::GUEST)
    .hooks(&Guest);

struct Guest;

impl Hooks for Guest {
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        scope::validate(config, false, diagnostics);
    }

    fn id(&self, _: &Object, value: &Value) -> Option<String> {
        scope::checksum_id("options", value, "options")
    }
}
