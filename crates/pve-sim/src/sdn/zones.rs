//! Zones.

use serde_json::{Value, json};

use super::fabrics::FABRIC_ID;
use super::section::{self, EDIT, Plugin, Section, named, number, other, text};
use super::{ALLOCATE, Config, LOCK_TOKEN, SEE, Servers, VIEWS, check_id, died, edit};
use crate::api::{Call, Params, Perm, Router};
use crate::schema::formats::{self, ensure};
use crate::schema::{BOOL, INT, Kind, Param, TEXT, int, int_from, one_of, opt, req};
use crate::{ApiError, Result, State, Version, fail};

const ID: Param = req("zone", Kind::Format(|id| check_id("zone", id, "(?i)[a-z][a-z0-9]+", 8)));
const TYPES: Kind = one_of(&["evpn", "faucet", "qinq", "simple", "vlan", "vxlan"]);

const SCHEMA: &[Param] = &[
    opt("advertise-subnets", BOOL),
    opt("bridge", TEXT),
    opt("bridge-disable-mac-learning", BOOL),
    opt("controller", TEXT),
    opt("secondary-controllers", TEXT).array().since_release(crate::Release::V9_2),
    opt("dhcp", one_of(&["dnsmasq"])),
    opt("disable-arp-nd-suppression", BOOL),
    opt("dns", TEXT),
    opt("dnszone", formats::DNS_NAME),
    opt("dp-id", INT),
    opt("exitnodes", Kind::List(formats::node)),
    opt("exitnodes-local-routing", BOOL),
    opt("exitnodes-primary", formats::NODE),
    opt("fabric", FABRIC_ID).since(Version::V9),
    opt("ipam", TEXT),
    opt("mac", formats::MAC),
    opt("mtu", INT),
    opt("nodes", Kind::List(formats::node)),
    opt("peers", Kind::List(formats::ip)),
    opt("reversedns", TEXT),
    opt("rt-import", Kind::List(route_target)),
    opt("tag", int_from(0)),
    opt("vlan-protocol", one_of(&["802.1q", "802.1ad"])),
    opt("vrf-vxlan", INT).until(Version::V8),
    opt("vrf-vxlan", int(1, 16_777_215)).since(Version::V9),
    opt("vxlan-port", int(1, 65536)),
];

fn route_target(text: &str) -> Result<(), String> {
    let is_valid = text.split_once(':').is_some_and(|(asn, id)| asn.parse::<u32>().and(id.parse::<u32>()).is_ok());
    ensure(is_valid, "value does not look like a valid bgp route-target")
}

fn plugin(kind: &str, version: Version) -> Plugin {
    macro_rules! common_and {
        ($own:literal) => {
            concat!("nodes dns reversedns dnszone ipam ", $own)
        };
    }
    let (kind, required, optional) = match kind {
        "simple" => ("simple", "", common_and!("mtu dhcp")),
        "vlan" => ("vlan", "bridge", common_and!("mtu bridge-disable-mac-learning")),
        "qinq" => ("qinq", "bridge tag", common_and!("mtu bridge-disable-mac-learning vlan-protocol")),
        "vxlan" if version == Version::V8 => ("vxlan", "peers", common_and!("mtu vxlan-port")),
        "vxlan" => ("vxlan", "", common_and!("mtu vxlan-port peers fabric")),
        "evpn" => (
            "evpn",
            "controller vrf-vxlan",
            common_and!(
                "mtu mac vxlan-port rt-import exitnodes exitnodes-local-routing exitnodes-primary advertise-subnets \
                 disable-arp-nd-suppression bridge-disable-mac-learning secondary-controllers"
            ),
        ),
        _ => ("faucet", "controller dp-id", common_and!("")),
    };
    Plugin { kind, schema: SCHEMA, required, optional }
}

pub fn routes(router: &mut Router) {
    let (all, one) = ("/cluster/sdn/zones", "/cluster/sdn/zones/{zone}");
    let own = Perm::All("/sdn/zones/{zone}", ALLOCATE);
    router.get(all, Perm::User).params(VIEWS).params(&[opt("type", TYPES)]).run(list);
    router.get(one, own).params(VIEWS).params(&[ID]).run(read);
    let identity = [ID, req("type", TYPES), LOCK_TOKEN];
    router.post(all, Perm::All("/sdn/zones", ALLOCATE)).params(SCHEMA).params(&identity).run(create);
    router.put(one, own).params(SCHEMA).params(EDIT).params(&[ID, LOCK_TOKEN]).run(update);
    router.delete(one, own).params(&[ID, LOCK_TOKEN]).run(delete);
}

pub fn missing(id: &str) -> ApiError {
    ApiError::failed(format!("sdn '{id}' does not exist"))
}

fn list(state: &mut State, call: &Call) -> Result<Value> {
    let is_shown = |(id, zone): &(String, Section)| {
        call.params.get("type").is_none_or(|kind| kind == text(zone, "type"))
            && state.access.check_any(&call.caller, &format!("/sdn/zones/{id}"), SEE).is_ok()
    };
    let zones = section::view(&state.sdn.edited.zones, &state.sdn.running.zones, &call.params);
    Ok(zones.into_iter().filter(is_shown).map(|(id, zone)| named("zone", &id, zone)).collect())
}

fn read(State { sdn, .. }: &mut State, call: &Call) -> Result<Value> {
    let id = call.params.text("zone");
    let zone = section::view(&sdn.edited.zones, &sdn.running.zones, &call.params).remove(id);
    Ok(named("zone", id, zone.ok_or_else(|| missing(id))?))
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("zone");
    let zone = plugin(call.params.text("type"), state.version).create(&call.params)?;
    state.nodes.check_quorum()?;
    let spare_mac = state.datacenter.options.random_mac();
    edit(state, call, "create sdn zone object failed", |config, servers| {
        if config.zones.contains_key(id) {
            fail!("sdn zone object ID '{id}' already defined");
        }
        check_servers(&call.params, servers)?;
        store(config, id, zone, call.cluster.version, &spare_mac)
    })
}

fn update(state: &mut State, call: &Call) -> Result<()> {
    let (id, version) = (call.params.text("zone"), state.version);
    let spare_mac = state.datacenter.options.random_mac();
    edit(state, call, "update sdn zone object failed", |config, servers| {
        section::check_digest(&config.zones, &call.params)?;
        let old = config.zones.get(id).ok_or_else(|| missing(id))?;
        let mut zone = old.clone();
        plugin(text(old, "type"), version).update(&mut zone, &call.params)?;
        let has_subnets = config.subnets.keys().any(|subnet| subnet.starts_with(&format!("{id}-")));
        if has_subnets && zone.get("ipam") != old.get("ipam") {
            return Err(ApiError::param("ipam", "can't change ipam if a subnet is already defined in this zone"));
        }
        check_servers(&call.params, servers)?;
        store(config, id, zone, version, &spare_mac)
    })
}

fn delete(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("zone");
    edit(state, call, "delete sdn zone object failed", |config, _| {
        config.zones.remove(id).ok_or_else(|| missing(id))?;
        let user = other(&config.vnets, "", |vnet| text(vnet, "zone") == id);
        user.map_or(Ok(()), |(vnet, _)| Err(died(format!("zone {id} is used by vnet {vnet}"))))
    })
}

/// Looks at the request alone, so that a new `dnszone` needs `dns` beside it even if the zone has one.
fn check_servers(params: &Params, servers: &Servers) -> Result<()> {
    let given = |key: &str| params.get(key).filter(|name| !name.is_empty());
    for key in ["dns", "reversedns"] {
        if let Some(name) =
            given(key).filter(|name| !servers.dns.contains(*name) && !servers.defined_dns.contains_key(*name))
        {
            return Err(ApiError::param(key, format!("{name} don't exist")));
        }
    }
    if given("dnszone").is_some() && given("dns").is_none() {
        return Err(ApiError::param("dnszone", "missing dns server"));
    }
    let unknown = given("ipam")
        .filter(|name| *name != "pve" && !servers.ipams.contains(*name) && !servers.defined_ipams.contains_key(*name));
    unknown.map_or(Ok(()), |name| Err(ApiError::param("ipam", format!("{name} not existing"))))
}

fn store(config: &mut Config, id: &str, mut zone: Section, version: Version, spare_mac: &str) -> Result<()> {
    match text(&zone, "type") {
        "vxlan" if version >= Version::V9 && zone.contains_key("peers") == zone.contains_key("fabric") => {
            let problem = |key: &str| (key.to_owned(), "must have exactly one of peers / fabric defined".to_owned());
            return Err(ApiError::params(["fabric", "peers"].map(problem).into()));
        }
        "evpn" => {
            check_evpn(config, id, &zone)?;
            zone.entry("mac").or_insert(json!(spare_mac));
        }
        _ => {}
    }
    config.zones.insert(id.to_owned(), zone);
    Ok(())
}

fn check_evpn(config: &Config, id: &str, zone: &Section) -> Result<()> {
    let (controller, vrf) = (text(zone, "controller"), number(zone, "vrf-vxlan").unwrap_or_default());
    match config.controllers.get(controller).map(|controller| text(controller, "type")) {
        None => return Err(died(format!("controller {controller} don't exist"))),
        Some("evpn") => {}
        Some(_) => return Err(died(format!("{controller} is not a evpn controller type"))),
    }
    let rival = other(&config.zones, id, |rival| number(rival, "vrf-vxlan") == Some(vrf));
    rival.map_or(Ok(()), |(rival, _)| Err(died(format!("vrf-vxlan {vrf} is already declared in {rival}"))))
}
