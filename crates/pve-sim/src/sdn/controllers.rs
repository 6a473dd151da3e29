//! Routing controllers.

use serde_json::Value;

use super::fabrics::FABRIC_ID;
use super::section::{self, EDIT, Plugin, Section, named, other, text};
use super::zones::missing;
use super::{ALLOCATE, Config, LOCK_TOKEN, SEE, VIEWS, check_id, died, edit};
use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, INT, Kind, Param, TEXT, formats, int, one_of, opt, req};
use crate::{Release, Result, State, Version, fail};

const ID: Param = req("controller", Kind::Format(|id| check_id("controller", id, r"(?i)[a-z][\w-]*[a-z0-9]", 64)));
const TYPES: Kind = one_of(&["bgp", "evpn", "faucet", "isis"]);

const SCHEMA: &[Param] = &[
    opt("asn", int(0, 4_294_967_295)),
    opt("bgp-multipath-as-path-relax", BOOL),
    opt("bgp-mode", one_of(&["auto", "external", "internal"])).since_release(Release::V9_2),
    opt("ebgp", BOOL),
    opt("ebgp-multihop", INT),
    opt("fabric", FABRIC_ID).since(Version::V9),
    opt("isis-domain", TEXT),
    opt("isis-ifaces", Kind::List(crate::network::interface_name)),
    opt("isis-net", Kind::Pattern(r"(?i)[0-9a-f]{2}(\.[0-9a-f]{4}){3,9}\.[0-9a-f]{2}")),
    opt("loopback", TEXT),
    opt("node", formats::NODE),
    opt("nodes", Kind::List(formats::node)).since_release(Release::V9_2),
    opt("peer-group-name", formats::CONFIG_ID).since_release(Release::V9_2),
    opt("peers", Kind::List(formats::ip)),
];

fn plugin(kind: &str, version: Version) -> Plugin {
    let (kind, required, optional) = match kind {
        "evpn" if version == Version::V8 => ("evpn", "asn peers", ""),
        "evpn" => ("evpn", "asn", "peers fabric bgp-mode nodes peer-group-name"),
        "bgp" => ("bgp", "asn node peers", "bgp-multipath-as-path-relax ebgp ebgp-multihop loopback"),
        "isis" => ("isis", "isis-domain isis-ifaces isis-net node", "loopback"),
        _ => ("faucet", "", ""),
    };
    Plugin { kind, schema: SCHEMA, required, optional }
}

pub fn routes(router: &mut Router) {
    let (all, one) = ("/cluster/sdn/controllers", "/cluster/sdn/controllers/{controller}");
    let allocate = Perm::All("/sdn/controllers", ALLOCATE);
    router.get(all, Perm::User).params(VIEWS).params(&[opt("type", TYPES)]).run(list);
    router.get(one, Perm::All("/sdn/controllers/{controller}", ALLOCATE)).params(VIEWS).params(&[ID]).run(read);
    router.post(all, allocate).params(SCHEMA).params(&[ID, req("type", TYPES), LOCK_TOKEN]).run(create);
    router.put(one, allocate).params(SCHEMA).params(EDIT).params(&[ID, LOCK_TOKEN]).run(update);
    router.delete(one, allocate).params(&[ID, LOCK_TOKEN]).run(delete);
}

fn list(state: &mut State, call: &Call) -> Result<Value> {
    let is_shown = |(id, controller): &(String, Section)| {
        call.params.get("type").is_none_or(|kind| kind == text(controller, "type"))
            && state.access.check_any(&call.caller, &format!("/sdn/controllers/{id}"), SEE).is_ok()
    };
    let all = section::view(&state.sdn.edited.controllers, &state.sdn.running.controllers, &call.params);
    Ok(all.into_iter().filter(is_shown).map(|(id, controller)| named("controller", &id, controller)).collect())
}

fn read(State { sdn, .. }: &mut State, call: &Call) -> Result<Value> {
    let id = call.params.text("controller");
    let controller = section::view(&sdn.edited.controllers, &sdn.running.controllers, &call.params).remove(id);
    Ok(named("controller", id, controller.ok_or_else(|| missing(id))?))
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("controller");
    let controller = plugin(call.params.text("type"), state.version).create(&call.params)?;
    state.nodes.check_quorum()?;
    edit(state, call, "create sdn controller object failed", |config, _| {
        if config.controllers.contains_key(id) {
            fail!("sdn controller object ID '{id}' already defined");
        }
        store(config, id, controller, call.cluster.version)
    })
}

fn update(state: &mut State, call: &Call) -> Result<()> {
    let (id, version) = (call.params.text("controller"), state.version);
    edit(state, call, "update sdn controller object failed", |config, _| {
        section::check_digest(&config.controllers, &call.params)?;
        let mut controller = config.controllers.remove(id).ok_or_else(|| missing(id))?;
        plugin(text(&controller, "type"), version).update(&mut controller, &call.params)?;
        store(config, id, controller, version)
    })
}

fn delete(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("controller");
    edit(state, call, "delete sdn controller object failed", |config, _| {
        config.controllers.remove(id).ok_or_else(|| missing(id))?;
        let user = other(&config.zones, "", |zone| text(zone, "controller") == id);
        user.map_or(Ok(()), |(zone, _)| Err(died(format!("controller {id} is used by {zone}"))))
    })
}

fn store(config: &mut Config, id: &str, controller: Section, version: Version) -> Result<()> {
    if text(&controller, "type") == "evpn" {
        if other(&config.controllers, id, |rival| text(rival, "type") == "evpn").is_some() {
            return Err(died("only 1 global evpn controller can be defined"));
        }
        if version >= Version::V9 && controller.contains_key("peers") == controller.contains_key("fabric") {
            return Err(died("must have exactly one of peers / fabric defined"));
        }
    }
    config.controllers.insert(id.to_owned(), controller);
    Ok(())
}
