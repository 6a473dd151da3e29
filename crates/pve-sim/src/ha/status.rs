//! What the manager shows of itself, and disarming it.

use serde_json::{Map, Value, json};

use super::manager::Disarmed;
use super::requests::is_managed;
use super::service::{Phase, ResourceSettings, Service};
use super::{AUDIT, MODIFY, sid_of};
use crate::api::{Call, Perm, Router};
use crate::guest::{Guest, Id};
use crate::schema::{one_of, req};
use crate::{Release, Result, State, Version};

pub fn routes(router: &mut Router) {
    let index = json!([{ "name": "current" }, { "name": "manager_status" }]);
    router.get("/cluster/ha/status", Perm::User).run(move |_, _| Ok(index.clone()));
    router.get("/cluster/ha/status/current", AUDIT).run(|state, call| Ok(current(state, call)));
    router.get("/cluster/ha/status/manager_status", AUDIT).run(|state, call| Ok(manager_status(state, call)));
    let mode = [req("resource-mode", one_of(&["freeze", "ignore"]))];
    let disarm = router.post("/cluster/ha/status/disarm-ha", MODIFY).since_release(Release::V9_2);
    disarm.params(&mode).run(|state, call| {
        let mode = if call.params.text("resource-mode") == "freeze" { Disarmed::Freeze } else { Disarmed::Ignore };
        set_disarmed(state, state.ha.manager.asked_to_disarm.or(Some(mode)))
    });
    let arm = router.post("/cluster/ha/status/arm-ha", MODIFY).since_release(Release::V9_2);
    arm.run(|state, _| set_disarmed(state, None));
}

fn set_disarmed(state: &mut State, mode: Option<Disarmed>) -> Result<()> {
    state.nodes.check_quorum()?;
    state.ha.manager.asked_to_disarm = mode;
    Ok(())
}

/// The `ha` of a guest's status. Its `state` is null until the manager has taken the guest on.
pub fn of_guest(state: &mut State, id: &Id) -> Value {
    if !is_managed(state, id.vmid) {
        return json!({ "managed": 0 });
    }
    let phase = state.ha.manager.services.get_mut(&id.vmid).map(|service| {
        service.reads_since_exit = service.reads_since_exit.saturating_add(service.exit.is_some().into());
        service.phase
    });
    let mut status = json!({ "managed": 1, "state": phase });
    if state.version == Version::V8 {
        status["group"] =
            state.ha.resources.get(&sid_of(id)).and_then(|resource| resource.get("group")).cloned().into();
    }
    status
}

/// A guest's `hastate` in the cluster's list: the manager's word, or else the resource's.
pub fn listed_state(state: &State, guest: &Guest) -> Option<Value> {
    let service = state.ha.manager.services.get(&guest.id.vmid);
    let configured = || state.ha.resources.get(&sid_of(&guest.id)).map(|resource| json!(resource.get("state")));
    service.map(|service| json!(service.phase)).or_else(configured)
}

/// A node's `hastate`, which it has once the manager has run.
pub fn node_state(state: &State, node: &str) -> Option<&'static str> {
    state.ha.manager.timestamp.map(|_| state.ha.manager.node_state(node))
}

fn master(state: &State) -> &str {
    state.nodes.members.iter().find(|node| node.online).map_or(state.nodes.entry(), |node| &node.name)
}

pub fn services(state: &State) -> Map<String, Value> {
    let describe = |service: &Service| {
        let mut entry = json!({ "state": service.phase, "node": service.node, "uid": format!("{:x}", service.uid) });
        let optional = [
            ("target", service.target.as_deref().map(Value::from)),
            ("timeout", service.timeout.map(Value::from)),
            ("running", service.is_running.then_some(1.into())),
            ("failed_nodes", Some(&service.failed_nodes).filter(|nodes| !nodes.is_empty()).map(|nodes| json!(nodes))),
        ];
        optional.into_iter().filter_map(|(key, value)| Some((key, value?))).for_each(|(key, value)| entry[key] = value);
        (service.sid.clone(), entry)
    };
    state.ha.manager.services.values().map(describe).collect()
}

fn mode_name(mode: Disarmed) -> &'static str {
    if mode == Disarmed::Freeze { "freeze" } else { "ignore" }
}

fn manager_status(state: &State, call: &Call) -> Value {
    let quorum = json!({ "node": call.node, "quorate": u8::from(state.nodes.quorate) });
    let Some(timestamp) = state.ha.manager.timestamp else {
        return json!({ "manager_status": { "node_status": {} }, "quorum": quorum });
    };
    let by_node = |value: &dyn Fn(&str) -> Value| {
        Map::from_iter(state.nodes.members.iter().map(|node| (node.name.clone(), value(&node.name))))
    };
    let mut status = json!({
        "master_node": master(state),
        "timestamp": timestamp,
        "node_status": by_node(&|node| state.ha.manager.node_state(node).into()),
        "service_status": services(state),
    });
    if let Some(mode) = state.ha.manager.disarmed {
        status["disarm"] = json!({ "mode": mode_name(mode), "state": "disarmed" });
    }
    let local = json!({ "mode": "active", "state": "active", "timestamp": timestamp, "results": {} });
    json!({ "manager_status": status, "quorum": quorum, "lrm_status": by_node(&|_| local.clone()) })
}

fn current(state: &State, call: &Call) -> Vec<Value> {
    let (manager, master, is_quorate) = (&state.ha.manager, master(state), state.nodes.quorate);
    let entry = |id: &str, node: &str, status: &str| json!({ "id": id, "type": id.split(':').next(), "node": node, "status": status });
    let no_quorum = format!("No quorum on node '{}'!", call.node);
    let mut entries = vec![entry("quorum", &call.node, if is_quorate { "OK" } else { &no_quorum })];
    entries[0]["quorate"] = u8::from(is_quorate).into();
    if let Some(timestamp) = manager.timestamp {
        let locals = state.nodes.members.iter().map(|node| {
            let word = if manager.is_online(&node.name) { "active" } else { "old timestamp - dead?" };
            entry(&format!("lrm:{}", node.name), &node.name, &format!("{} ({word})", node.name))
        });
        entries.extend([entry("master", master, &format!("{master} (active)"))].into_iter().chain(locals));
        entries.iter_mut().skip(1).for_each(|entry| entry["timestamp"] = timestamp.into());
    }
    if state.release() >= Release::V9_2 {
        let armed = if manager.timestamp.is_some() { "armed" } else { "standby" };
        let armed = if manager.disarmed.is_some() { "disarmed" } else { armed };
        let mut fencing = entry("fencing", master, armed);
        fencing["armed-state"] = armed.into();
        if let Some(mode) = manager.disarmed {
            fencing["resource_mode"] = mode_name(mode).into();
        }
        entries.push(fencing);
    }
    let resources = state.guests.iter().filter_map(|guest| ResourceSettings::of(state, guest));
    entries.extend(resources.map(|wanted| service_entry(state, &wanted)));
    entries
}

fn service_entry(state: &State, wanted: &ResourceSettings) -> Value {
    let (sid, service) = (sid_of(&wanted.id), state.ha.manager.services.get(&wanted.id.vmid));
    let node = service.map_or(&wanted.id.node, |service| &service.node);
    let word = match (service.map(|service| (service.phase, service.is_running)), wanted.state.as_str()) {
        _ if state.ha.manager.disarmed == Some(Disarmed::Ignore) => json!("ignore"),
        (_, "ignored") => json!("ignored"),
        (None, _) => json!("queued"),
        (Some((Phase::Stopped, _)), "started") | (Some((Phase::Started, false)), _) => json!("starting"),
        (Some((Phase::Stopped, _)), "disabled") => json!("disabled"),
        (Some((Phase::Started, _)), "stopped" | "disabled") => json!("stopping"),
        (Some((Phase::Error, _)), "disabled") => json!("clearing error flag"),
        (Some((phase, _)), _) => json!(phase),
    };
    let mut entry = json!({
        "id": format!("service:{sid}"),
        "type": "service",
        "sid": sid,
        "node": node,
        "state": word,
        "status": format!("{sid} ({node}, {})", word.as_str().unwrap_or_default()),
        "request_state": wanted.state,
        "max_restart": wanted.max_restart,
        "max_relocate": wanted.max_relocate,
    });
    if let Some(service) = service {
        entry["crm_state"] = json!(service.phase);
    }
    if state.version >= Version::V9 {
        entry["failback"] = u8::from(wanted.fails_back).into();
    }
    for key in ["group", "comment"] {
        if let Some(value) = state.ha.resources.get(&sid).and_then(|resource| resource.get(key)) {
            entry[key] = value.clone();
        }
    }
    entry
}
