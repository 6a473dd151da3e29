//! VNets and their subnets.

use async_trait::async_trait;
use pve::{Method, Subject};
use serde_json::Value as Json;
use tfplug::Value;

use super::{AUDIT, PRIVILEGES, SHORT_NAME};
use crate::context::ServedDataSource;
use crate::engine::{self, Hooks, ID, Lookup, Object, Target, Write, both_names};
use crate::table::kind::{Flag, Int, Line, Pattern, Text, require};
use crate::table::text::Trimmed;
use crate::table::{Attr, Kind, Slots, Spec, Syntax, block, field, identifier, key, shown};
use crate::upcoming::Thing;

/// Proxmox takes other letters too, and drops the alias when it next reads its file.
struct Alias;

impl Kind for Alias {
    fn check(&self, value: &Value) -> Result<(), String> {
        Line.check(value)?;
        require(value.as_str().is_some_and(str::is_ascii), || self.limits().unwrap_or_default())
    }

    fn encode(&self, value: &Value) -> Option<String> {
        Line.encode(value)
    }

    fn limits(&self) -> Option<String> {
        Some("ASCII text, since Proxmox loses an alias that has other letters".to_owned())
    }
}

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    identifier("id", &SHORT_NAME, "The name of the VNet, which guests use as a bridge."),
    key("zone", &Text, "zone", "The zone that the VNet is in.").required(),
    key("tag", &Int::within(1, 16_777_215), "tag", "The VNet's VLAN or VXLAN id."),
    key("alias", &Alias, "alias", "A longer name."),
    key("vlan_aware", &Flag, "vlanaware", "Let guests use VLANs inside the VNet.").implied("0"),
    key("isolate_ports", &Flag, "isolate-ports", "Keep the guests on one node from reaching each other.").implied("0"),
];

const SPEC: Spec = Spec {
    names: both_names!("sdn_vnet"),
    doc: "A virtual network, which each node of its zone offers as a bridge.",
    attrs: TABLE,
    import_id: Some("guests"),
    privileges: PRIVILEGES,
};

pub static VNET: Object = Object::member(SPEC, "VNet", "/cluster/sdn/vnets/{id}", "vnet")
    .with_digest()
    .always_sends(&["zone"])
    .provides(Thing::Bridge);

#[rustfmt::skip]
const RANGE: &[Attr] = &[
    field("start_address", &Text, "start-address", "The first address.").required(),
    field("end_address", &Text, "end-address", "The last address.").required(),
];

const DHCP_RANGE: Attr = block("dhcp_range", Slots::Device("dhcp-range"), RANGE, "The addresses that DHCP hands out.")
    .written_as(Syntax::Object);

const ADDRESS: Trimmed = Trimmed(Pattern(r"[0-9a-fA-F.:]+", "an IPv4 or IPv6 address"));

#[rustfmt::skip]
const SUBNET_TABLE: &[Attr] = &[
    shown("id", &Text, "id", "Proxmox's name for the subnet, such as `lab-10.0.0.0-24`."),
    identifier("vnet", &Text, "The VNet that the subnet is in."),
    identifier("cidr", &Pattern(r"[0-9a-fA-F.:]+/\d+", "a network such as `10.0.0.0/24`"), "The network."),
    key("gateway", &ADDRESS, "gateway", "The subnet's gateway."),
    key("snat", &Flag, "snat", "Use source NAT, so that traffic leaves the subnet with the node's address.").implied("0"),
    key("dns_zone_prefix", &Line, "dnszoneprefix", "The part of a guest's DNS name between its host name and the zone's domain."),
    key("dhcp_dns_server", &ADDRESS, "dhcp-dns-server", "The name server that DHCP hands out."),
    DHCP_RANGE,
];

const SUBNET_SPEC: Spec = Spec {
    names: both_names!("sdn_subnet"),
    doc: "A range of addresses in a VNet.",
    attrs: SUBNET_TABLE,
    import_id: Some("guests/lab-10.0.0.0-24"),
    privileges: PRIVILEGES,
};

pub static SUBNET: Object = Object::member(SUBNET_SPEC, "subnet", "/cluster/sdn/vnets/{vnet}/subnets/{cidr}", "subnet")
    .of_type("subnet")
    .with_digest()
    .always_sends(&["gateway", "snat", "dnszoneprefix", "dhcp-dns-server", "dhcp-range"])
    .hooks(&Subnet);

/// The words of a refusal may be about something else, such as the zone. Only the list of VNets is proof.
async fn is_vnet_gone(subnet: &Target<'_>) -> pve::Result<bool> {
    let vnets: Vec<Json> = subnet.client.get(subnet.path_to("/cluster/sdn/vnets")?, ()).await?;
    Ok(vnets.iter().all(|vnet| vnet["vnet"] != subnet.text("vnet")))
}

/// It is created under its network, and from then on known by a name that has its zone in it.
struct Subnet;

#[async_trait]
impl Hooks for Subnet {
    fn parse_import(&self, id: &str) -> Option<Value> {
        let (vnet, name) = id.split_once('/')?;
        let cidr = name.split_once('-').map_or_else(|| name.to_owned(), |(_, network)| network.replace('-', "/"));
        Some(Value::object([("vnet", vnet.into()), ("cidr", cidr.into())]))
    }

    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let rows = match target.siblings().await {
            Err(error) if error.is_not_found(Subject::Other) && is_vnet_gone(target).await? => return Ok(None),
            rows => rows?,
        };
        let with_first_range = |mut row: Json| {
            row["dhcp-range"] = row["dhcp-range"][0].clone();
            row
        };
        Ok(rows.into_iter().find(|row| row["cidr"] == target.name).map(with_first_range))
    }

    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let Some(params) = write.update_params() else { return Ok(()) };
        write
            .target
            .send(Method::Put, &write.target.parent.join(write.live.get("id").unwrap_or_default()), params)
            .await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        let Some(live) = self.fetch(target).await? else { return Ok(()) };
        target.send(Method::Delete, &target.parent.join(live["id"].as_str().unwrap_or_default()), ()).await
    }
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let all = Lookup::list(&VNET, both_names!("sdn_vnets"), "Every VNet, sorted by name.", AUDIT);
    let range = engine::output(&DHCP_RANGE).also_computed();
    let subnet = Lookup::twin(&SUBNET, "One subnet.").with(&[range]).id(ID, "{vnet}/{cidr}");
    vec![
        Lookup::twin(&VNET, "One VNet.").serve(),
        all.never_null(&["alias", "tag"]).entries("vnets", Syntax::AttributeAsBlocks, "The VNets.").serve(),
        subnet.serve(),
    ]
}
