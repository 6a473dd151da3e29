//! Reading interfaces and staging changes to them.

use serde_json::Value;

use super::{Interface, Interfaces, check};
use crate::api::{Call, Params, Perm, Reply, Router};
use crate::schema::formats::{self, ensure};
use crate::schema::{BOOL, Kind, Param, TEXT, int, matches, one_of, opt, req};
use crate::{ApiError, Result, State, Version};

const NAME: Kind = Kind::Format(interface_name);
const NAMES: Kind = Kind::List(interface_name);
const IFACE: Param = req("iface", NAME).min_length(2).max_length(20);

#[rustfmt::skip]
const SETTINGS: &[Param] = &[
    IFACE,
    req("type", one_of(&[
        "bridge", "bond", "eth", "alias", "vlan", "OVSBridge", "OVSBond", "OVSPort", "OVSIntPort", "vnet", "unknown",
    ])),
    opt("address", formats::IPV4),
    opt("address6", formats::IPV6),
    opt("autostart", BOOL),
    opt("bond-primary", NAME),
    opt("bond_mode", one_of(&[
        "balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb",
        "balance-slb", "lacp-balance-slb", "lacp-balance-tcp",
    ])),
    opt("bond_xmit_hash_policy", one_of(&["layer2", "layer2+3", "layer3+4"])),
    opt("bridge_ports", NAMES),
    opt("bridge_vids", Kind::List(vlan_range)),
    opt("bridge_vlan_aware", BOOL),
    opt("cidr", formats::CIDR_V4),
    opt("cidr6", formats::CIDR_V6),
    opt("comments", TEXT),
    opt("comments6", TEXT),
    opt("gateway", formats::IPV4),
    opt("gateway6", formats::IPV6),
    opt("mtu", int(1280, 65520)),
    opt("netmask", formats::IPV4),
    opt("netmask6", int(0, 128)),
    opt("ovs_bonds", NAMES),
    opt("ovs_bridge", NAME),
    opt("ovs_options", TEXT).max_length(1024),
    opt("ovs_ports", NAMES),
    opt("ovs_tag", int(1, 4094)),
    opt("slaves", NAMES),
    opt("vlan-id", int(1, 4094)),
    opt("vlan-raw-device", NAME),
];

#[rustfmt::skip]
const FILTER: Param = opt("type", one_of(&[
    "bridge", "bond", "eth", "alias", "vlan", "fabric", "OVSBridge", "OVSBond", "OVSPort", "OVSIntPort", "vnet",
    "any_bridge", "any_local_bridge", "include_sdn",
]));

pub(super) const MODIFY: Perm = Perm::All("/nodes/{node}", &["Sys.Modify"]);

pub fn routes(router: &mut Router) {
    let (all, one) = ("/nodes/{node}/network", "/nodes/{node}/network/{iface}");
    router.get(all, Perm::User).params(&[FILTER]).run(list);
    router.get(one, Perm::All("/nodes/{node}", &["Sys.Audit"])).params(&[IFACE]).run(read);
    router.post(all, MODIFY).params(SETTINGS).run_async(|call| stage(call, create));
    router
        .put(one, MODIFY)
        .params(SETTINGS)
        .params(&[opt("delete", Kind::List(formats::config_id))])
        .run_async(|call| stage(call, update));
    router.delete(one, MODIFY).params(&[IFACE]).run_async(|call| stage(call, delete));
    router
        .delete(all, MODIFY)
        .run(|state, call| state.nodes.get_mut(&call.node).map(|node| node.network.staged = None));
}

pub(crate) fn interface_name(text: &str) -> Result<(), String> {
    ensure(matches(r"(?i)[a-z][a-z0-9_]{1,20}([:.]\d+)?", text), format!("invalid network interface name '{text}'"))
}

fn vlan_range(text: &str) -> Result<(), String> {
    ensure(matches(r"\d+(-\d+)?", text), format!("invalid VLAN configuration '{text}'"))?;
    let tags: Vec<u64> = text.split('-').map(|tag| tag.parse().unwrap_or(u64::MAX)).collect();
    tags.iter().try_for_each(|tag| ensure((2..=4094).contains(tag), format!("invalid VLAN tag '{tag}'")))?;
    ensure(tags.is_sorted_by(|low, high| low < high), format!("VLAN range must go from lower to higher tag '{text}'"))
}

fn no_such_interface() -> ApiError {
    ApiError::param("iface", "interface does not exist")
}

fn may_see_bridge(state: &State, call: &Call, name: &str) -> bool {
    let path = format!("/sdn/zones/localnetwork/{name}");
    let vlans = state.access.acl.iter().map(|entry| &entry.path).filter(|other| other.starts_with(&format!("{path}/")));
    vlans.chain([&path]).any(|path| state.access.check_any(&call.caller, path, &["SDN.Audit", "SDN.Use"]).is_ok())
}

fn list(state: &mut State, call: &Call) -> Result<Reply> {
    let network = &state.nodes.get(&call.node)?.network;
    let wanted_kind = match call.params.get("type") {
        Some("any_bridge" | "any_local_bridge") => Some("bridge"),
        Some("include_sdn") if state.version >= Version::V9 => None,
        other => other,
    };
    let takes_any_bridge = call.params.text("type").starts_with("any_");
    let shown = |(name, interface): &(String, Interface)| {
        name != "lo"
            && wanted_kind
                .is_none_or(|kind| kind == interface.kind() || (takes_any_bridge && interface.kind() == "OVSBridge"))
            && (!matches!(interface.kind(), "bridge" | "OVSBridge") || may_see_bridge(state, call, name))
    };
    let active = super::active(&network.running);
    let describe = |(name, mut interface): (String, Interface)| {
        interface.set("iface", &name);
        interface.to_json(active.contains(name.as_str()))
    };
    let reply = Reply::from(network.read().interfaces.into_iter().filter(shown).map(describe).collect::<Value>());
    Ok(network.changes().into_iter().fold(reply, |reply, changes| reply.with("changes", changes)))
}

fn read(state: &mut State, call: &Call) -> Result<Value> {
    let (network, name) = (&state.nodes.get(&call.node)?.network, call.params.text("iface"));
    Ok(network
        .read()
        .interfaces
        .get(name)
        .ok_or_else(no_such_interface)?
        .to_json(super::active(&network.running).contains(name)))
}

async fn stage(call: Call, edit: fn(&mut Interfaces, &str, &Params) -> Result<()>) -> Result<()> {
    let _lock = call.cluster.lock_file(&call.node, "/etc/network/.pve-interfaces.lock").await?;
    let mut state = call.cluster.state();
    let network = &mut state.nodes.get_mut(&call.node)?.network;
    let mut file = network.read();
    edit(&mut file.interfaces, call.params.text("iface"), &call.params)?;
    check::settle(&mut file.interfaces)?;
    network.staged = Some(file.print());
    Ok(())
}

fn create(interfaces: &mut Interfaces, name: &str, params: &Params) -> Result<()> {
    if interfaces.contains_key(name) {
        return Err(ApiError::param("iface", "interface already exists"));
    }
    let requested = requested(interfaces, name, params)?;
    check::host_address(&requested)?;
    super::ovs::join(interfaces, name, &requested)?;
    interfaces.insert(name.to_owned(), requested);
    Ok(())
}

fn update(interfaces: &mut Interfaces, name: &str, params: &Params) -> Result<()> {
    let mut interface = interfaces.remove(name).ok_or_else(no_such_interface)?;
    for key in params.list("delete") {
        interface.keys.remove(key);
        if let Some(suffix) = key.strip_prefix("cidr") {
            interface.keys.remove(&format!("address{suffix}"));
            interface.keys.remove(&format!("netmask{suffix}"));
        }
    }
    let requested = requested(interfaces, name, params)?;
    check::host_address(&requested)?;
    interface.keys.extend(requested.keys);
    interfaces.insert(name.to_owned(), Interface { families: requested.families, ..interface });
    Ok(())
}

fn delete(interfaces: &mut Interfaces, name: &str, _: &Params) -> Result<()> {
    let removed = interfaces.remove(name).ok_or_else(no_such_interface)?;
    super::ovs::leave(interfaces, name, &removed);
    Ok(())
}

/// The keys that a request sets. Methods and families come from the request alone, whatever the interface had.
fn requested(others: &Interfaces, name: &str, params: &Params) -> Result<Interface> {
    let mut requested = Interface::default();
    for (key, value) in params.iter().filter(|(key, _)| !matches!(*key, "node" | "iface" | "delete")) {
        let is_list = matches!(key, "bridge_ports" | "slaves" | "bridge_vids");
        requested.set(key, if is_list { params.list(key).join(" ") } else { value.to_owned() });
    }
    for (family, suffix) in [("inet", ""), ("inet6", "6")] {
        let has_address = read_address(&mut requested, suffix)?;
        requested.set(&format!("method{suffix}"), if has_address { "static" } else { "manual" });
        requested.families.extend(has_address.then_some(family));
    }
    if requested.families.is_empty() {
        requested.families.push("inet");
    }
    others
        .iter()
        .filter(|(other, _)| *other != name)
        .try_for_each(|(name, other)| check_clash(&requested, name, other))?;
    Ok(requested)
}

/// Turns `cidr` into `address` and `netmask`, and says whether there is an address.
fn read_address(requested: &mut Interface, suffix: &str) -> Result<bool> {
    let [address, netmask, cidr] = ["address", "netmask", "cidr"].map(|key| format!("{key}{suffix}"));
    for (key, partner) in [(&address, &netmask), (&netmask, &address)] {
        if requested.get(key).is_some() && requested.get(partner).is_none() {
            return Err(ApiError::param(partner, format!("missing property - '{key}' requires this property")));
        }
    }
    if let Some((host, prefix)) = requested.keys.remove(&cidr).as_ref().and_then(|text| text.split_once('/')) {
        if requested.get(&address).is_some() {
            return Err(ApiError::param(&address, format!("{address} conflicts with {cidr}")));
        }
        requested.set(&address, host);
        requested.set(&netmask, prefix);
    }
    Ok(requested.get(&address).is_some())
}

fn check_clash(requested: &Interface, name: &str, other: &Interface) -> Result<()> {
    for (key, label) in [("gateway", "Default gateway"), ("gateway6", "Default ipv6 gateway")] {
        if requested.get(key).and(other.get(key)).is_some() {
            return Err(ApiError::param(key, format!("{label} already exists on interface '{name}'.")));
        }
    }
    for key in ["bridge_ports", "slaves", "ovs_ports", "ovs_bonds"] {
        if let Some(port) = requested.list(key).find(|port| other.members().any(|taken| taken == *port)) {
            return Err(ApiError::param(key, format!("{port} is already used on interface '{name}'.")));
        }
    }
    Ok(())
}
