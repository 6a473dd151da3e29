//! Routing between the nodes: fabrics, and the controllers.

use pve::Subject;
use tfplug::Value;

use super::PRIVILEGES;
use crate::context::ServedDataSource;
use crate::engine::Draft;
use crate::engine::{self, Hooks, ID, Lookup, Object, Write, both_names};
use crate::table::kind::{Address, CONFIG_ID, Int, Pattern, Text, WORD_SET, Words};
use crate::table::toggle;
use crate::table::{Attr, Kind, Spec, identifier, key, shown};

const OF_FABRIC: Attr =
    key("fabric", &Text, "fabric", "In place of `peers`: the fabric that links the nodes.").since(9, 0);

#[rustfmt::skip]
const CONTROLLER_TABLE: &[Attr] = &[
    identifier("id", &CONFIG_ID, "The name of the controller."),
    key("asn", &Int::within(0, 4_294_967_295), "asn", "The number of the controller's autonomous system.").required(),
    key("peers", &WORD_SET, "peers", "The address of each node."),
    OF_FABRIC,
    shown("digest", &Text, "digest", "A checksum of all controllers' settings."),
];

const CONTROLLER_SPEC: Spec = Spec {
    names: &["proxmox_sdn_controller_evpn"],
    doc: "The BGP settings of EVPN zones. A cluster can have one.",
    attrs: CONTROLLER_TABLE,
    import_id: Some("evpn"),
    privileges: PRIVILEGES,
};

pub static CONTROLLER: Object =
    Object::member(CONTROLLER_SPEC, "controller", "/cluster/sdn/controllers/{id}", "controller")
        .of_type("evpn")
        .with_digest()
        .varying(&["digest"])
        .hooks(&Controller);

#[rustfmt::skip]
const BGP_TABLE: &[Attr] = &[
    identifier("id", &CONFIG_ID, "The name of the controller."),
    key("node_name", &Text, "node", "The node that it is for. A node can have one.").required(),
    key("asn", &Int::within(0, 4_294_967_295), "asn", "The number of the node's autonomous system.").required(),
    key("peers", &WORD_SET, "peers", "The addresses of the node's BGP peers.").required(),
    toggle("ebgp", "ebgp", false, "The peers are in other autonomous systems."),
    key("ebgp_multihop", &Int::at_least(1), "ebgp-multihop", "How many hops away an external peer may be."),
    key("loopback", &Text, "loopback", "The interface whose address the sessions come from."),
    toggle("bgp_multipath_as_path_relax", "bgp-multipath-as-path-relax", false, "Spread traffic over routes whose AS paths differ but are equally long."),
    shown("digest", &Text, "digest", "A checksum of all controllers' settings."),
];

const BGP_SPEC: Spec = Spec {
    names: &["proxmox_sdn_controller_bgp"],
    doc: "The BGP sessions of one node, beside those of the EVPN controller.",
    attrs: BGP_TABLE,
    import_id: Some("bgppve1"),
    privileges: PRIVILEGES,
};

pub static BGP: Object = Object::member(BGP_SPEC, "controller", "/cluster/sdn/controllers/{id}", "controller")
    .of_type("bgp")
    .with_digest()
    .varying(&["digest"]);

struct Controller;

impl Hooks for Controller {
    fn plan(&self, draft: &mut Draft<'_>) {
        engine::at_least_one(draft, &["peers", "fabric"]);
    }
}

const FABRIC_ID: Attr = identifier(
    "id",
    &Pattern("(?i)[a-z0-9][a-z0-9-]{0,7}", "up to eight letters, digits or hyphens"),
    "The name of the fabric.",
);
const PREFIX: Attr =
    key("ip_prefix", &Address::CIDR4, "ip_prefix", "The network that the nodes' IPv4 addresses are in.");

#[rustfmt::skip]
const OPENFABRIC_TABLE: &[Attr] = &[
    FABRIC_ID, PREFIX,
    key("ip6_prefix", &Address::CIDR6, "ip6_prefix", "The network that the nodes' IPv6 addresses are in."),
    key("hello_interval", &Int::within(1, 600), "hello_interval", "Seconds between hello packets."),
    key("csnp_interval", &Int::within(1, 600), "csnp_interval", "Seconds between CSNP packets, which summarise the link-state database."),
];

const OSPF_TABLE: &[Attr] =
    &[FABRIC_ID, PREFIX.required(), key("area", &Text, "area", "The OSPF area, as a number or an address.").required()];

const FABRIC: Attr = identifier("fabric_id", &Text, "The fabric.");
const NODE: Attr = identifier("node_id", &Text, "The node.");
const ADDRESS: Attr = key("ip", &Address::V4, "ip", "The node's IPv4 address in the fabric.");
const INTERFACES: Attr =
    key("interface_names", &Words::set(&Interface, "\n"), "interfaces", "The interfaces that lead to other nodes.")
        .required()
        .implied("");

const OPENFABRIC_NODE_TABLE: &[Attr] =
    &[ID, FABRIC, NODE, INTERFACES, ADDRESS, key("ip6", &Address::V6, "ip6", "The node's IPv6 address in the fabric.")];
const OSPF_NODE_TABLE: &[Attr] = &[ID, FABRIC, NODE, INTERFACES, ADDRESS.required()];

const fn fabric(
    names: &'static [&'static str],
    attrs: &'static [Attr],
    protocol: &'static Protocol,
    doc: &'static str,
) -> Object {
    let spec = Spec { names, doc, attrs, import_id: Some("core"), privileges: PRIVILEGES };
    routed(Object::member(spec, "fabric", "/cluster/sdn/fabrics/fabric/{id}", "id"), protocol)
}

const fn node(
    names: &'static [&'static str],
    attrs: &'static [Attr],
    protocol: &'static Protocol,
    doc: &'static str,
) -> Object {
    let spec = Spec { names, doc, attrs, import_id: Some("core/pve1"), privileges: PRIVILEGES };
    let node = Object::member(spec, "fabric node", "/cluster/sdn/fabrics/node/{fabric_id}/{node_id}", "node_id");
    routed(node.id("{fabric_id}/{node_id}").gone_when(&[Subject::Fabric]), protocol)
}

const fn routed(object: Object, protocol: &'static Protocol) -> Object {
    object.since(9, 0).arrays(&["interfaces", "delete"]).always_sends(&["protocol"]).hooks(protocol)
}

pub static OPENFABRIC: Object = fabric(
    both_names!("sdn_fabric_openfabric"),
    OPENFABRIC_TABLE,
    &Protocol("openfabric"),
    "A fabric that is routed with OpenFabric.",
);
pub static OSPF: Object =
    fabric(both_names!("sdn_fabric_ospf"), OSPF_TABLE, &Protocol("ospf"), "A fabric that is routed with OSPF.");
pub static OPENFABRIC_NODE: Object = node(
    both_names!("sdn_fabric_node_openfabric"),
    OPENFABRIC_NODE_TABLE,
    &Protocol("openfabric"),
    "A node's membership in an OpenFabric fabric.",
);
pub static OSPF_NODE: Object = node(
    both_names!("sdn_fabric_node_ospf"),
    OSPF_NODE_TABLE,
    &Protocol("ospf"),
    "A node's membership in an OSPF fabric.",
);

/// Every write must name it.
struct Protocol(&'static str);

impl Hooks for Protocol {
    fn plan(&self, draft: &mut Draft<'_>) {
        let config = draft.config;
        let has = |pair: &&[&str; 2]| config.fields().any(|(name, _)| name == pair[1]);
        for pair in [["ip_prefix", "ip6_prefix"], ["ip", "ip6"]].iter().filter(has) {
            engine::at_least_one(draft, pair);
        }
    }

    fn encode(&self, write: &mut Write<'_>) {
        write.wanted.set("protocol", self.0);
    }
}

/// The name in an interface's property string.
struct Interface;

impl Kind for Interface {
    fn encode(&self, value: &Value) -> Option<String> {
        value.as_text().map(|name| format!("name={name}"))
    }

    fn decode(&self, text: &str) -> Option<Value> {
        text.split(',').find_map(|part| part.strip_prefix("name=")).map(Value::from)
    }
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let twin = |object: &'static Object| Lookup::twin(object, object.spec.doc);
    let controller = twin(&CONTROLLER).with(&[engine::output(&OF_FABRIC).never_null()]);
    [&BGP, &OPENFABRIC, &OSPF, &OPENFABRIC_NODE, &OSPF_NODE]
        .map(twin)
        .into_iter()
        .chain([controller])
        .map(Lookup::serve)
        .collect()
}
