//! Zones.

use async_trait::async_trait;
use pve::Params;
use serde_json::Value as Json;

use super::{AUDIT, PRIVILEGES, SHORT_NAME};
use crate::context::ServedDataSource;
use crate::engine::{self, Hooks, Lookup, Object, Target, both_names};
use crate::table::kind::{Flag, Int, Line, OneOf, Text, WORD_SET};
use crate::table::{Attr, Spec, Syntax, identifier, key, local, shown, toggle};

const BRIDGE: Attr = key("bridge", &Line, "bridge", "The bridge that carries the zone on each node.").required();

/// The attributes of every zone, and then its own.
macro_rules! zone {
    ($($own:expr),* $(,)?) => {
        &[
            identifier("id", &SHORT_NAME, "The name of the zone."),
            key("nodes", &WORD_SET, "nodes", "The nodes that have the zone. By default, all.")
                .also_computed()
                .implied(""),
            key("mtu", &Int::at_least(0).or_unset(0), "mtu", "The MTU of the zone's VNets.").also_computed(),
            key("ipam", &Line, "ipam", "The IPAM that hands out the zone's addresses, such as `pve`."),
            key("dns", &Line, "dns", "The DNS server in which the names of the zone's guests are registered."),
            key("reverse_dns", &Line, "reversedns", "The DNS server for reverse lookups of the guests' addresses."),
            key("dns_zone", &Line, "dnszone", "The domain under which the guests' names are registered."),
            shown("state", &Text, "state", "`new` or `changed` while an edit waits for an applier."),
            shown("pending", &Flag, "is-pending", "Whether an edit is waiting for an applier.").implied("0"),
            $($own),*
        ]
    };
}

const SIMPLE_TABLE: &[Attr] =
    zone![key("dhcp", &OneOf(&["dnsmasq"]), "dhcp", "The DHCP server for the zone's subnets.")];
const VLAN_TABLE: &[Attr] = zone![BRIDGE];
const VXLAN_TABLE: &[Attr] = zone![key("peers", &WORD_SET, "peers", "The address of each node.").required()];

#[rustfmt::skip]
const QINQ_TABLE: &[Attr] = zone![
    BRIDGE,
    key("service_vlan", &Int::within(1, 4094), "tag", "The outer VLAN.").required(),
    key("service_vlan_protocol", &OneOf(&["802.1q", "802.1ad"]), "vlan-protocol", "The protocol with which the outer VLAN is tagged.").also_computed().or_implied("802.1q"),
];

#[rustfmt::skip]
const EVPN_TABLE: &[Attr] = zone![
    key("controller", &Line, "controller", "The EVPN controller.").required(),
    key("vrf_vxlan", &Int::within(1, 16_777_215), "vrf-vxlan", "The VXLAN id for routing between the zone's VNets.").required(),
    key("exit_nodes", &WORD_SET, "exitnodes", "The nodes that route to the outside.").also_computed().implied(""),
    key("primary_exit_node", &Line, "exitnodes-primary", "The exit node to prefer."),
    toggle("exit_nodes_local_routing", "exitnodes-local-routing", false, "Let the exit nodes themselves reach the guests."),
    toggle("advertise_subnets", "advertise-subnets", false, "Announce whole subnets, for guests that stay silent."),
    toggle("disable_arp_nd_suppression", "disable-arp-nd-suppression", false, "Flood ARP and neighbour discovery, for addresses that move between guests."),
    key("rt_import", &Line, "rt-import", "Route targets to import, separated by commas."),
];

const fn zone(
    names: &'static [&'static str],
    pve_type: &'static str,
    attrs: &'static [Attr],
    doc: &'static str,
) -> Object {
    let spec = Spec { names, doc, attrs, import_id: Some("lab"), privileges: PRIVILEGES };
    Object::member(spec, "zone", "/cluster/sdn/zones/{id}", "zone")
        .of_type(pve_type)
        .with_digest()
        .always_sends(&["dns"])
        .varying(&["state", "pending"])
        .hooks(&Zone)
}

pub static SIMPLE: Object =
    zone(both_names!("sdn_zone_simple"), "simple", SIMPLE_TABLE, "A zone whose VNets stay on one node.");
pub static VLAN: Object =
    zone(both_names!("sdn_zone_vlan"), "vlan", VLAN_TABLE, "A zone whose VNets are VLANs of a bridge.");
pub static QINQ: Object =
    zone(both_names!("sdn_zone_qinq"), "qinq", QINQ_TABLE, "A zone whose VNets are VLANs inside a VLAN.");
pub static VXLAN: Object =
    zone(both_names!("sdn_zone_vxlan"), "vxlan", VXLAN_TABLE, "A zone whose VNets are VXLAN tunnels.");
pub static EVPN: Object =
    zone(both_names!("sdn_zone_evpn"), "evpn", EVPN_TABLE, "A zone whose VNets are routed with EVPN.");

struct Zone;

#[async_trait]
impl Hooks for Zone {
    /// The plain view has the edited values, and only the pending one says whether they are in force.
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let Some(mut live) = target.fetch().await?.filter(Json::is_object) else { return Ok(None) };
        let pending: Json = target.client.get(&target.path, Params::new().with("pending", true)).await?;
        (live["state"], live["is-pending"]) = (pending["state"].clone(), pending["state"].is_string().into());
        Ok(Some(live))
    }
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let zones = [&SIMPLE, &VLAN, &QINQ, &VXLAN, &EVPN];
    let all = zones
        .iter()
        .fold(Lookup::list(&SIMPLE, both_names!("sdn_zones"), "Every zone, sorted by name.", AUDIT), |all, zone| {
            all.rows_with(&engine::outputs(zone.spec.attrs))
        });
    let all = all
        .of_any_type()
        .query(|_| Params::new().with("pending", true))
        .reshaping(as_edited)
        .rows_with(&[shown("type", &Text, "type", "The kind of zone.")])
        .filter(local("type", &OneOf(&["simple", "vlan", "qinq", "vxlan", "evpn"]), "Only zones of this kind."))
        .never_null(&["bridge", "controller", "dhcp", "dns", "dns_zone", "ipam", "mtu", "peers", "primary_exit_node"])
        .never_null(&["reverse_dns", "rt_import", "service_vlan", "state", "vrf_vxlan"])
        .entries("zones", Syntax::AttributeAsBlocks, "The zones.");
    zones.into_iter().map(|zone| Lookup::twin(zone, "One zone of this kind.")).chain([all]).map(Lookup::serve).collect()
}

/// Lays a row's pending edits over what is in force.
fn as_edited(row: &mut Json) {
    let Some(fields) = row.as_object_mut() else { return };
    let edits = fields.remove("pending").and_then(|edits| edits.as_object().cloned());
    fields.insert("is-pending".to_owned(), fields.contains_key("state").into());
    fields.extend(
        edits.into_iter().flatten().map(|(key, value)| (key, if value == "deleted" { Json::Null } else { value })),
    );
}
