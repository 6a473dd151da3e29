//! Fabrics and their nodes, which came with Proxmox VE 9. Unlike the rest of SDN, an update must name the protocol.

use ipnet::IpNet;
use serde_json::{Value, json};

use super::fabric_rules::{self, area_number};
use super::section::{self, Section, Sections, other, text};
use super::{ALLOCATE, Config, LOCK_TOKEN, SEE, VIEWS, died, edit};
use crate::api::{Call, Params, Perm, Route, Router};
use crate::schema::formats::{self, ensure};
use crate::schema::{Kind, Param, TEXT, int, matches, number, one_of, opt, props, req};
use crate::{ApiError, Result, State, Version, fail};

pub const FABRIC_ID: Kind = Kind::Format(|id| {
    let is_valid = matches("(?i)[a-z0-9][a-z0-9-]{0,6}[a-z0-9]?", id);
    ensure(is_valid, format!("Fabric ID '{id}' contains illegal characters"))
});
const CIDR: Kind = Kind::Format(|text| formats::cidr_v6(text).or(formats::cidr_v4(text)));

const WRITE: &[Param] = &[req("protocol", one_of(&["openfabric", "ospf"])), opt("digest", TEXT), LOCK_TOKEN];
const FABRIC_KEY: &[Param] = &[req("id", FABRIC_ID)];
const FABRIC: &[Param] = &[
    opt("area", TEXT),
    opt("csnp_interval", number(1.0, 600.0)),
    opt("hello_interval", number(1.0, 600.0)),
    opt("ip6_prefix", CIDR),
    opt("ip_prefix", CIDR),
];

pub const INTERFACE: Kind = props(&[
    req("name", Kind::Format(crate::network::interface_name)),
    opt("hello_multiplier", int(2, 100)),
    opt("ip", formats::CIDR_V4),
    opt("ip6", formats::CIDR_V6),
]);
const NODE_KEY: &[Param] = &[req("fabric_id", FABRIC_ID), req("node_id", formats::NODE)];
const NODE: &[Param] = &[opt("interfaces", INTERFACE).array(), opt("ip", formats::IPV4), opt("ip6", formats::IPV6)];

fn add<'a>(router: &'a mut Router, method: &'static str, path: &'static str, perm: Perm) -> &'a mut Route {
    router.add(method, path, perm).since(Version::V9)
}

pub fn routes(router: &mut Router) {
    let (all, one) = ("/cluster/sdn/fabrics/fabric", "/cluster/sdn/fabrics/fabric/{id}");
    let own = Perm::All("/sdn/fabrics/{id}", ALLOCATE);
    add(router, "GET", "/cluster/sdn/fabrics/all", Perm::User)
        .params(VIEWS)
        .run(|state, call| Ok(json!({"fabrics": list(state, call)?, "nodes": list_nodes(state, call)?})));
    add(router, "GET", all, Perm::User).params(VIEWS).run(list);
    // The calls for one object take any parameter, and ignore `pending`.
    add(router, "GET", one, Perm::Any("/sdn/fabrics/{id}", SEE)).params(FABRIC_KEY).params(VIEWS).run(read);
    let allocate = Perm::All("/sdn/fabrics", ALLOCATE);
    add(router, "POST", all, allocate).params(FABRIC_KEY).params(FABRIC).params(WRITE).run(create);
    let deletable = [opt("delete", TEXT).array()];
    add(router, "PUT", one, own).params(FABRIC_KEY).params(FABRIC).params(WRITE).params(&deletable).run(update);
    add(router, "DELETE", one, own).params(FABRIC_KEY).params(&[LOCK_TOKEN]).run(delete);

    let (all, one) = ("/cluster/sdn/fabrics/node/{fabric_id}", "/cluster/sdn/fabrics/node/{fabric_id}/{node_id}");
    let see = Perm::Custom(|state, call| check_node_access(state, call, SEE, &["Sys.Audit", "Sys.Modify"]));
    let own = Perm::Custom(|state, call| check_node_access(state, call, ALLOCATE, &["Sys.Modify"]));
    add(router, "GET", "/cluster/sdn/fabrics/node", Perm::User).params(VIEWS).run(list_nodes);
    add(router, "GET", all, Perm::All("/sdn/fabrics/{fabric_id}", &["SDN.Audit"])).params(VIEWS).run(list_nodes);
    add(router, "GET", one, see).params(NODE_KEY).params(VIEWS).run(read_node);
    add(router, "POST", all, own).params(NODE_KEY).params(NODE).params(WRITE).run(create_node);
    let deletable = [opt("delete", one_of(&["interfaces", "ip", "ip6"])).array()];
    add(router, "PUT", one, own).params(NODE_KEY).params(NODE).params(WRITE).params(&deletable).run(update_node);
    add(router, "DELETE", one, own).params(NODE_KEY).params(&[LOCK_TOKEN]).run(delete_node);
}

fn check_node_access(state: &State, call: &Call, on_fabric: &[&str], on_node: &[&str]) -> Result<()> {
    state.access.check_any(&call.caller, &format!("/sdn/fabrics/{}", call.params.text("fabric_id")), on_fabric)?;
    state.access.check_any(&call.caller, &format!("/nodes/{}", call.params.text("node_id")), on_node)
}

fn file(config: &Config) -> [&Sections; 2] {
    [&config.fabrics, &config.fabric_nodes]
}

fn visible(state: &State, call: &Call, part: fn(&Config) -> &Sections) -> Value {
    let (edited, running) = (part(&state.sdn.edited), part(&state.sdn.running));
    let all = match (call.params.flag("pending"), call.params.flag("running")) {
        (true, _) => section::pending(edited, running),
        (_, true) => running.clone(),
        _ => edited.clone(),
    };
    let is_shown = |(key, _): &(String, Section)| {
        let fabric = key.split('_').next().unwrap_or_default();
        call.params.get("fabric_id").is_none_or(|wanted| wanted == fabric)
            && state.access.check_any(&call.caller, &format!("/sdn/fabrics/{fabric}"), SEE).is_ok()
    };
    all.into_iter().filter(is_shown).map(|(_, section)| Value::Object(section)).collect()
}

fn list(state: &mut State, call: &Call) -> Result<Value> {
    Ok(visible(state, call, |config| &config.fabrics))
}

fn list_nodes(state: &mut State, call: &Call) -> Result<Value> {
    call.params.get("fabric_id").map(|id| fabric(&state.sdn.edited, id)).transpose()?;
    Ok(visible(state, call, |config| &config.fabric_nodes))
}

fn fabric(config: &Config, id: &str) -> Result<Section> {
    let missing = || ApiError::failed(format!("fabric '{id}' does not exist in configuration"));
    config.fabrics.get(id).cloned().ok_or_else(missing)
}

fn node_key(params: &Params) -> String {
    format!("{}_{}", params.text("fabric_id"), params.text("node_id"))
}

fn node(config: &Config, params: &Params) -> Result<Section> {
    let (fabric_id, node_id) = (params.text("fabric_id"), params.text("node_id"));
    fabric(config, fabric_id)?;
    let missing = || ApiError::failed(format!("node '{node_id}' does not exist in fabric '{fabric_id}'"));
    config.fabric_nodes.get(&node_key(params)).cloned().ok_or_else(missing)
}

fn read(State { sdn, .. }: &mut State, call: &Call) -> Result<Value> {
    Ok(section::named("digest", &section::digest(&file(&sdn.edited)), fabric(&sdn.edited, call.params.text("id"))?))
}

fn read_node(State { sdn, .. }: &mut State, call: &Call) -> Result<Value> {
    Ok(section::named("digest", &section::digest(&file(&sdn.edited)), node(&sdn.edited, &call.params)?))
}

/// The whole file is checked at each write.
fn change(state: &mut State, call: &Call, failure: &str, action: impl FnOnce(&mut Config) -> Result<()>) -> Result<()> {
    edit(state, call, failure, |config, _| {
        section::check_digest(&file(config), &call.params)?;
        action(config)?;
        fabric_rules::check(config)
    })
}

/// Lays a request over a fabric or a node. What its protocol has no use for is dropped in silence.
fn amend(mut section: Section, params: &Params) -> Result<Section> {
    let protocol = params.text("protocol");
    if section.get("protocol").is_some_and(|own| own != protocol) {
        fail!("node has a different protocol than the referenced fabric");
    }
    for (key, value) in params.iter() {
        let stored = match (key, protocol) {
            ("area", "ospf") if area_number(value).is_none() => fail!("Area is not a number, nor an ip address"),
            ("area", "ospf") | ("id" | "fabric_id" | "node_id" | "protocol" | "ip" | "ip_prefix", _) => json!(value),
            ("ip6", _) => json!(value.parse::<std::net::IpAddr>().ok()),
            ("ip6_prefix", _) => json!(value.parse::<IpNet>().ok().map(|prefix| prefix.to_string())),
            ("csnp_interval" | "hello_interval", "openfabric") => json!(params.number::<u16>(key)),
            ("interfaces", _) => json!(params.all(key)),
            _ => continue,
        };
        section.insert(key.to_owned(), stored);
    }
    params.all("delete").iter().for_each(|key| drop(section.remove(key)));
    if section.contains_key("node_id") {
        section.entry("interfaces").or_insert(json!([]));
    }
    Ok(section)
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("id");
    change(state, call, "adding fabric failed", |config| {
        let mut fabric = amend(Section::new(), &call.params)?;
        if text(&fabric, "protocol") == "ospf" && !fabric.contains_key("area") {
            fail!("missing field `area`");
        }
        // Only here does a prefix lose its host bits.
        for key in ["ip_prefix", "ip6_prefix"] {
            if let Ok(prefix) = text(&fabric, key).parse::<IpNet>() {
                fabric.insert(key.to_owned(), json!(prefix.trunc().to_string()));
            }
        }
        match config.fabrics.insert(id.to_owned(), fabric) {
            Some(_) => fail!("fabric '{id}' already exists in config"),
            None => Ok(()),
        }
    })
}

fn update(state: &mut State, call: &Call) -> Result<()> {
    let (id, is_ospf) = (call.params.text("id"), call.params.text("protocol") == "ospf");
    let deletable = opt("", if is_ospf { one_of(&["area"]) } else { one_of(&["hello_interval", "csnp_interval"]) });
    for (index, key) in call.params.all("delete").iter().enumerate() {
        deletable.check("", key, state.version).map_err(|why| ApiError::param(format!("delete[{index}]"), why))?;
    }
    change(state, call, "updating fabric failed", |config| {
        if is_ospf && call.params.get("delete").is_some() {
            fail!("data did not match any variant of untagged enum FabricDeletableProperties");
        }
        config.fabrics.insert(id.to_owned(), amend(fabric(config, id)?, &call.params)?);
        Ok(())
    })
}

/// Takes the fabric's nodes with it.
fn delete(state: &mut State, call: &Call) -> Result<()> {
    let id = call.params.text("id");
    change(state, call, "deleting fabric failed", |config| {
        fabric(config, id)?;
        for (users, noun) in [(&config.controllers, "EVPN controller"), (&config.zones, "VXLAN zone")] {
            if let Some((user, _)) = other(users, "", |user| text(user, "fabric") == id) {
                return Err(died(format!("this fabric is still used in the {noun} \"{user}\"")));
            }
        }
        config.fabrics.remove(id);
        config.fabric_nodes.retain(|_, node| text(node, "fabric_id") != id);
        Ok(())
    })
}

fn create_node(state: &mut State, call: &Call) -> Result<()> {
    let (fabric_id, node_id) = (call.params.text("fabric_id"), call.params.text("node_id"));
    change(state, call, "adding node failed", |config| {
        let mut protocol = fabric(config, fabric_id)?;
        protocol.retain(|key, _| key == "protocol");
        match config.fabric_nodes.insert(node_key(&call.params), amend(protocol, &call.params)?) {
            Some(_) => fail!("node '{node_id}' already exists in config for fabric {fabric_id}"),
            None => Ok(()),
        }
    })
}

fn update_node(state: &mut State, call: &Call) -> Result<()> {
    change(state, call, "updating node failed", |config| {
        config.fabric_nodes.insert(node_key(&call.params), amend(node(config, &call.params)?, &call.params)?);
        Ok(())
    })
}

fn delete_node(state: &mut State, call: &Call) -> Result<()> {
    change(state, call, "deleting node failed", |config| {
        node(config, &call.params)?;
        config.fabric_nodes.remove(&node_key(&call.params));
        Ok(())
    })
}
