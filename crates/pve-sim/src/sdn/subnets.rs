//! Subnets. One is created under its CIDR, and from then on known as `<zone>-<network>-<mask>`.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::section::{self, EDIT, Plugin, Section, number, text};
use super::vnets::{self, accessible};
use super::{ALLOCATE, Config, LOCK_TOKEN, SEE, VIEWS, edit};
use crate::api::{Call, Perm, Router};
use crate::schema::formats::{self, ensure};
use crate::schema::{BOOL, Kind, Param, TEXT, one_of, opt, parse_props, props, req};
use crate::{ApiError, Result, State, Version, fail};

const ID: Param = req("subnet", Kind::Format(subnet_id));
const RANGE: Kind = props(&[req("start-address", formats::IP), req("end-address", formats::IP)]);

const PLUGIN: Plugin = Plugin {
    kind: "subnet",
    schema: &[
        opt("dhcp-dns-server", formats::IP),
        opt("dhcp-range", RANGE).array(),
        opt("dnszoneprefix", formats::DNS_NAME),
        opt("gateway", formats::IP),
        opt("snat", BOOL),
        opt("vnet", TEXT),
    ],
    required: "vnet",
    optional: "dhcp-dns-server dhcp-range dnszoneprefix gateway snat",
};

pub fn routes(router: &mut Router) {
    let (all, one) = ("/cluster/sdn/vnets/{vnet}/subnets", "/cluster/sdn/vnets/{vnet}/subnets/{subnet}");
    router.get(all, Perm::User).params(VIEWS).params(&[vnets::ID]).run(list);
    router.get(one, Perm::User).params(VIEWS).params(&[vnets::ID, ID]).run(read);
    let identity = [ID, req("type", one_of(&["subnet"])), LOCK_TOKEN];
    router.post(all, Perm::User).params(PLUGIN.schema).params(&identity).run(create);
    router.put(one, Perm::User).params(PLUGIN.schema).params(EDIT).params(&[ID, LOCK_TOKEN]).run(update);
    router.delete(one, Perm::User).params(&[vnets::ID, ID, LOCK_TOKEN]).run(delete);
}

fn cidr_of(id: &str) -> String {
    id.split_once('-').filter(|_| !id.contains('/')).map_or(id.to_owned(), |(_, rest)| rest.replace('-', "/"))
}

fn subnet_id(id: &str) -> Result<(), String> {
    let cidr = cidr_of(id);
    ensure(formats::cidr_v4(&cidr).or(formats::cidr_v6(&cidr)).is_ok(), "value does not look like a valid CIDR network")
}

fn missing(id: &str) -> ApiError {
    ApiError::failed(format!("sdn subnet '{id}' does not exist"))
}

fn ranges(subnet: &Section) -> impl Iterator<Item = crate::schema::Props> {
    let texts = subnet.get("dhcp-range").and_then(Value::as_array).into_iter().flatten();
    texts.filter_map(|range| parse_props(RANGE, range.as_str()?, Version::default()).ok())
}

fn describe(id: &str, mut subnet: Section) -> Value {
    let parts = ["zone", "network", "mask"].into_iter().zip(id.split('-').map(Value::from));
    let ranges = json!(Vec::from_iter(ranges(&subnet)));
    let names = [("id", json!(id)), ("subnet", json!(id)), ("cidr", json!(cidr_of(id))), ("dhcp-range", ranges)];
    subnet.extend(parts.chain(names).map(|(key, value)| (key.to_owned(), value)));
    Value::Object(subnet)
}

fn list(state: &mut State, call: &Call) -> Result<Value> {
    accessible(state, call, SEE)?;
    let subnets = section::view(&state.sdn.edited.subnets, &state.sdn.running.subnets, &call.params);
    let own = subnets.into_iter().filter(|(_, subnet)| text(subnet, "vnet") == call.params.text("vnet"));
    Ok(own.map(|(id, subnet)| describe(&id, subnet)).collect())
}

fn read(state: &mut State, call: &Call) -> Result<Value> {
    accessible(state, call, SEE)?;
    let id = call.params.text("subnet");
    let subnet = section::view(&state.sdn.edited.subnets, &state.sdn.running.subnets, &call.params).remove(id);
    let subnet = subnet.ok_or_else(|| missing(id))?;
    if text(&subnet, "vnet") != call.params.text("vnet") {
        return Err(ApiError::param("vnet", "wrong vnet"));
    }
    Ok(describe(id, subnet))
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    let vnet = accessible(state, call, ALLOCATE)?;
    state.nodes.check_quorum()?;
    let id = format!("{}-{}", text(&vnet, "zone"), call.params.text("subnet").replace('/', "-"));
    edit(state, call, "create sdn subnet object failed", |config, _| {
        let subnet = PLUGIN.create(&call.params)?;
        if config.subnets.contains_key(&id) {
            fail!("sdn subnet object ID '{id}' already defined");
        }
        store(config, &vnet, &id, subnet)
    })
}

fn update(state: &mut State, call: &Call) -> Result<()> {
    let (id, vnet) = (call.params.text("subnet"), accessible(state, call, ALLOCATE)?);
    edit(state, call, "update sdn subnet object failed", |config, _| {
        let mut subnet = config.subnets.get(id).ok_or_else(|| missing(id))?.clone();
        section::check_digest(&config.subnets, &call.params)?;
        PLUGIN.update(&mut subnet, &call.params)?;
        store(config, &vnet, id, subnet)
    })
}

/// A subnet that is not there is no error, unless the zone's IPAM is asked to forget it.
fn delete(state: &mut State, call: &Call) -> Result<()> {
    let vnet = accessible(state, call, ALLOCATE)?;
    edit(state, call, "delete sdn subnet object failed", |config, _| {
        let has_ipam = config.zones.get(text(&vnet, "zone")).is_some_and(|zone| zone.contains_key("ipam"));
        if config.subnets.remove(call.params.text("subnet")).is_none() && has_ipam {
            fail!("zone '' doesn't exist in IPAM DB");
        }
        Ok(())
    })
}

fn store(config: &mut Config, vnet: &Section, id: &str, subnet: Section) -> Result<()> {
    if number(vnet, "vlanaware") == Some(1) {
        return Err(ApiError::param("vnet", "you can't add a subnet on a vlanaware vnet"));
    }
    let cidr = cidr_of(id);
    let network: IpNet = cidr.parse().map_err(|_| ApiError::failed(format!("invalid subnet '{cidr}'")))?;
    if let Ok(gateway) = text(&subnet, "gateway").parse::<IpAddr>() {
        let is_point_to_point = gateway.is_ipv4() && network.prefix_len() == 32;
        if !network.contains(&gateway) && !is_point_to_point {
            return Err(ApiError::param("gateway", format!("{gateway} is not in subnet {cidr}")));
        }
    }
    check_ranges(&subnet, network).map_err(|problem| ApiError::param("dhcp-range", problem))?;
    config.subnets.insert(id.to_owned(), subnet);
    Ok(())
}

fn check_ranges(subnet: &Section, network: IpNet) -> Result<(), String> {
    let mut earlier: Vec<(IpAddr, IpAddr)> = Vec::new();
    for range in ranges(subnet) {
        let address = |key: &str| range.get(key)?.parse::<IpAddr>().ok();
        let Some((start, end)) = address("start-address").zip(address("end-address")) else { continue };
        ensure(start <= end, format!("start-address {start} must be smaller than end-address {end}"))?;
        ensure(network.contains(&start), format!("start-address {start} is not in subnet {network}"))?;
        ensure(network.contains(&end), format!("end-address {end} is not in subnet {network}"))?;
        ensure(earlier.iter().all(|(first, last)| end < *first || *last < start), "dhcp ranges must not overlap")?;
        earlier.push((start, end));
    }
    Ok(())
}
