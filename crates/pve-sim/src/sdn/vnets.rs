//! VNets.

use serde_json::Value;

use super::section::{self, EDIT, Plugin, Section, named, number, other, text};
use super::{ALLOCATE, Config, LOCK_TOKEN, SEE, VIEWS, check_id, edit};
use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, INT, Kind, Param, TEXT, int, one_of, opt, req};
use crate::{ApiError, Result, State, Version, fail};

pub const ID: Param = req("vnet", Kind::Format(|id| check_id("vnet", id, "(?i)[a-z][a-z0-9]+", 8)));

const PLUGIN: Plugin = Plugin {
    kind: "vnet",
    schema: &[
        opt("alias", Kind::Pattern(r"([(-_\w\s]|[^\x00-\x7f])*")).max_length(256),
        opt("isolate-ports", BOOL),
        opt("tag", INT).until(Version::V8),
        opt("tag", int(1, 16_777_215)).since(Version::V9),
        opt("vlanaware", BOOL),
        opt("zone", TEXT),
    ],
    required: "zone",
    optional: "alias isolate-ports tag vlanaware",
};

const NO_ZONE: &str = "cannot lookup undefined type! at /usr/share/perl5/PVE/API2/Network/SDN/Vnets.pm line 326.";

pub fn routes(router: &mut Router) {
    let (all, one) = ("/cluster/sdn/vnets", "/cluster/sdn/vnets/{vnet}");
    router.get(all, Perm::User).params(VIEWS).run(list);
    router.get(one, Perm::User).params(VIEWS).params(&[ID]).run(read);
    let identity = [ID, req("zone", TEXT), opt("type", one_of(&["vnet"])), LOCK_TOKEN];
    router.post(all, Perm::All("/sdn/zones/{zone}", ALLOCATE)).params(PLUGIN.schema).params(&identity).run(create);
    router.put(one, Perm::User).params(PLUGIN.schema).params(EDIT).params(&[ID, LOCK_TOKEN]).run(update);
    router.delete(one, Perm::User).params(&[ID, LOCK_TOKEN]).run(delete);
}

/// The call's VNet in the edited configuration, if the caller has one of these privileges on it.
pub fn accessible(state: &State, call: &Call, privileges: &[&str]) -> Result<Section> {
    let id = call.params.text("vnet");
    let Some(vnet) = state.sdn.edited.vnets.get(id) else { fail!("sdn vnet '{id}' does not exist") };
    state.access.check_any(&call.caller, &format!("/sdn/zones/{}/{id}", text(vnet, "zone")), privileges)?;
    Ok(vnet.clone())
}

fn list(state: &mut State, call: &Call) -> Result<Value> {
    let is_shown = |(id, vnet): &(String, Section)| {
        let zone = vnet.get("zone").or_else(|| vnet.get("pending")?.get("zone")).and_then(Value::as_str);
        state.access.check_any(&call.caller, &format!("/sdn/zones/{}/{id}", zone.unwrap_or_default()), SEE).is_ok()
    };
    let vnets = section::view(&state.sdn.edited.vnets, &state.sdn.running.vnets, &call.params);
    Ok(vnets.into_iter().filter(is_shown).map(|(id, vnet)| named("vnet", &id, vnet)).collect())
}

fn read(state: &mut State, call: &Call) -> Result<Value> {
    accessible(state, call, SEE)?;
    let id = call.params.text("vnet");
    match section::view(&state.sdn.edited.vnets, &state.sdn.running.vnets, &call.params).remove(id) {
        Some(vnet) => Ok(named("vnet", id, vnet)),
        None => fail!("sdn vnet '{id}' does not exist"),
    }
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("vnet");
    state.nodes.check_quorum()?;
    edit(state, call, "create sdn vnet object failed", |config, _| {
        let vnet = PLUGIN.create(&call.params)?;
        if config.vnets.contains_key(id) {
            fail!("sdn vnet object ID '{id}' already defined");
        }
        store(config, id, vnet)
    })
}

fn update(state: &mut State, call: &Call) -> Result<()> {
    let (id, old) = (call.params.text("vnet"), accessible(state, call, ALLOCATE)?);
    edit(state, call, "update sdn vnet object failed", |config, _| {
        section::check_digest(&config.vnets, &call.params)?;
        let mut vnet = old.clone();
        PLUGIN.update(&mut vnet, &call.params)?;
        if has_subnets(config, id) && vnet.get("zone") != old.get("zone") {
            return Err(ApiError::param("zone", "can't change zone if subnets exist"));
        }
        store(config, id, vnet)
    })
}

fn delete(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("vnet");
    accessible(state, call, ALLOCATE)?;
    edit(state, call, "delete sdn vnet object failed", |config, _| {
        if has_subnets(config, id) {
            return Err(ApiError::param("vnet", "Can't delete vnet if subnets exists"));
        }
        config.vnets.remove(id);
        Ok(())
    })
}

fn has_subnets(config: &Config, id: &str) -> bool {
    config.subnets.values().any(|subnet| text(subnet, "vnet") == id)
}

fn zone_type<'a>(config: &'a Config, vnet: &Section) -> Option<&'a str> {
    config.zones.get(text(vnet, "zone")).map(|zone| text(zone, "type"))
}

fn store(config: &mut Config, id: &str, vnet: Section) -> Result<()> {
    let kind = zone_type(config, &vnet).ok_or_else(|| ApiError::failed(NO_ZONE))?;
    if let Some(problem) = tag_problem(config, kind, id, &vnet) {
        return Err(ApiError::param("tag", problem));
    }
    if number(&vnet, "vlanaware") == Some(1) {
        if kind == "evpn" {
            return Err(ApiError::param("vlan-aware", "vlan-aware option can't be enabled with evpn"));
        }
        if has_subnets(config, id) {
            return Err(ApiError::param("vlanaware", "vlanaware vnet is not compatible with subnets"));
        }
    }
    config.vnets.insert(id.to_owned(), vnet);
    Ok(())
}

fn tag_problem(config: &Config, kind: &str, id: &str, vnet: &Section) -> Option<String> {
    let (zone, tag) = (text(vnet, "zone"), number(vnet, "tag"));
    let sibling = other(&config.vnets, id, |rival| text(rival, "zone") == zone && number(rival, "tag") == tag);
    let is_tunnel = |rival: &Section| matches!(zone_type(config, rival), Some("vxlan" | "evpn"));
    match (kind, tag) {
        ("simple", Some(_)) => Some("vlan tag is not allowed on simple zone".to_owned()),
        ("vlan", None) => Some("missing vlan tag".to_owned()),
        ("vlan", Some(4097..)) => Some("vlan tag max value is 4096".to_owned()),
        ("vlan", Some(tag)) => sibling.map(|(rival, _)| format!("tag {tag} already exist in vnet {rival}")),
        ("qinq", Some(4097..)) => Some("VLAN tag maximal value is 4096".to_owned()),
        ("qinq", Some(tag)) => sibling.map(|(rival, _)| format!("tag {tag} already exist in zone {zone} vnet {rival}")),
        ("qinq", None) => sibling.map(|(rival, _)| format!("tag-less vnet already exists in zone {zone} vnet {rival}")),
        ("vxlan" | "evpn", None) => Some("missing vxlan tag".to_owned()),
        ("vxlan" | "evpn", Some(16_777_217..)) => Some("vxlan tag max value is 16777216".to_owned()),
        ("vxlan" | "evpn", Some(tag)) => {
            let (rival, vnet) =
                other(&config.vnets, id, |rival| is_tunnel(rival) && number(rival, "tag") == Some(tag))?;
            Some(format!("vxlan tag {tag} already exist in vnet {rival} in zone {} ", text(vnet, "zone")))
        }
        _ => None,
    }
}
