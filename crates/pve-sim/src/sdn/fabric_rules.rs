//! What must hold of all fabrics and their nodes together.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use serde_json::Value;

use super::Config;
use super::fabrics::INTERFACE;
use super::section::{Section, other, text};
use crate::schema::parse_props;
use crate::{Result, Version, fail};

/// The keys of a fabric's prefix and of a node's address, in each family.
const FAMILIES: [(&str, &str); 2] = [("ip_prefix", "ip"), ("ip6_prefix", "ip6")];

pub fn area_number(area: &str) -> Option<u32> {
    area.parse().ok().or_else(|| area.parse().ok().map(Ipv4Addr::to_bits))
}

fn prefix(fabric: &Section, key: &str) -> Option<IpNet> {
    text(fabric, key).parse().ok()
}

pub fn check(config: &Config) -> Result<()> {
    let (mut areas, mut interfaces) = (BTreeSet::new(), BTreeSet::new());
    for (id, fabric) in &config.fabrics {
        check_prefixes(config, id, fabric)?;
        if area_number(text(fabric, "area")).is_some_and(|area| !areas.insert(area)) {
            fail!("duplicate OSPF area");
        }
        let mut addresses = BTreeSet::new();
        for (key, node) in config.fabric_nodes.iter().filter(|(_, node)| text(node, "fabric_id") == id) {
            let texts = node.get("interfaces").and_then(Value::as_array).into_iter().flatten();
            let names =
                texts.filter_map(|text| parse_props(INTERFACE, text.as_str()?, Version::V9).ok()?.remove("name"));
            if !names.into_iter().all(|name| interfaces.insert((text(node, "node_id"), name))) {
                fail!("interface is already in use by another fabric");
            }
            for (prefix_key, address_key) in FAMILIES {
                match (prefix(fabric, prefix_key), text(node, address_key).parse::<IpAddr>().ok()) {
                    (None, Some(ip)) => {
                        fail!("fabric '{id}' does not have an IP prefix configured for the node IP {ip}")
                    }
                    (Some(net), None) => {
                        fail!("node '{key}' does not have an IP configured for this fabric prefix {net}")
                    }
                    (Some(net), Some(ip)) if !net.contains(&ip) => {
                        fail!("node IP {ip} is outside the IP prefix {net} of the fabric")
                    }
                    (_, Some(ip)) if !addresses.insert(ip) => fail!("fabric {id} contains nodes with duplicated IPs"),
                    _ => {}
                }
            }
        }
    }
    Ok(())
}

fn check_prefixes(config: &Config, id: &str, fabric: &Section) -> Result<()> {
    for (key, own_name, rival_name) in [("ip_prefix", "IP", "IPv4"), ("ip6_prefix", "IPv6", "IPv6")] {
        let Some(own) = prefix(fabric, key) else { continue };
        let overlaps = |rival: &Section| prefix(rival, key).is_some_and(|net| net.contains(&own) || own.contains(&net));
        if let Some((rival, section)) = other(&config.fabrics, id, overlaps) {
            let net = text(section, key);
            fail!(
                "{own_name} prefix {net} in fabric '{rival}' overlaps with {rival_name} prefix {own} in fabric '{id}'"
            );
        }
    }
    match (text(fabric, "protocol"), FAMILIES.map(|(key, _)| fabric.contains_key(key))) {
        (_, [false, false]) | ("ospf", [false, _]) => fail!("fabric '{id}' does not have an IP prefix configured"),
        ("ospf", [_, true]) => fail!("IPv6 is currently not supported for protocol ospf"),
        _ => Ok(()),
    }
}
