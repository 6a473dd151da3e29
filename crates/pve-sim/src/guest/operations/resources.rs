//! The cluster's list of resources, which lags, and its next free ID, which reserves nothing.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::read::summary;
use crate::access::Caller;
use crate::api::{Call, Perm, Router};
use crate::guest::Guest;
use crate::schema::{formats, one_of, opt};
use crate::{ApiError, Result, State};

const LIFETIME: Duration = Duration::from_secs(300);
const LAGGING: &[&str] = &[
    "name",
    "status",
    "uptime",
    "maxmem",
    "maxdisk",
    "cpu",
    "mem",
    "disk",
    "diskread",
    "diskwrite",
    "netin",
    "netout",
];

/// What the nodes last reported of each ID. It outlives the guest.
#[derive(Debug)]
pub struct Statistics {
    pushed: Instant,
    by_vmid: BTreeMap<u32, (Instant, Value)>,
}

impl Default for Statistics {
    fn default() -> Self {
        Self { pushed: Instant::now(), by_vmid: BTreeMap::new() }
    }
}

pub fn routes(router: &mut Router) {
    let types = one_of(&["vm", "storage", "node", "sdn"]);
    router.get("/cluster/resources", Perm::User).params(&[opt("type", types)]).run(resources);
    router.get("/cluster/nextid", Perm::User).params(&[opt("vmid", formats::VMID)]).run(next_id);
    router.control("POST", "/_sim/statistics", |state, _| {
        push(state, Instant::now());
        Ok(Value::Null)
    });
}

/// Runs before every change and every read, so it sees what a timer would have seen at its last tick.
pub fn push_if_due(state: &mut State) {
    let (interval, age) = (state.settings.statistics_interval, state.guests.statistics.pushed.elapsed());
    if age >= interval {
        let since_tick = Duration::from_nanos(age.as_nanos().checked_rem(interval.as_nanos()).unwrap_or(0) as u64);
        push(state, state.guests.statistics.pushed + (age - since_tick));
    }
}

fn push(state: &mut State, tick: Instant) {
    let guests = &mut state.guests;
    guests.statistics.pushed = tick;
    guests.statistics.by_vmid.retain(|_, (pushed, _)| pushed.elapsed() < LIFETIME);
    guests.statistics.by_vmid.extend(guests.all.iter().map(|(vmid, guest)| (*vmid, (tick, summary(guest)))));
}

fn entry(state: &State, caller: &Caller, guest: &Guest) -> Value {
    let (vmid, kind, node) = (guest.id.vmid, guest.id.kind.name(), &guest.id.node);
    let mut entry =
        json!({ "id": format!("{kind}/{vmid}"), "vmid": vmid, "type": kind, "node": node, "status": "unknown" });
    let is_online = state.nodes.get(node).is_ok_and(|node| node.online);
    if let Some((_, pushed)) = state.guests.statistics.by_vmid.get(&vmid).filter(|_| is_online) {
        for field in LAGGING {
            entry[field] = pushed[field].clone();
        }
        if state.version >= crate::Version::V9 {
            entry["memhost"] = 0.into();
        }
        entry["maxcpu"] = pushed["cpus"].clone();
        entry["template"] = pushed["template"].as_u64().unwrap_or(0).into();
    }
    let pool =
        state.access.pool_of(vmid).filter(|pool| state.access.allows(caller, &format!("/pool/{pool}"), "Pool.Audit"));
    if let Some(ha_state) = crate::ha::status::listed_state(state, guest) {
        entry["hastate"] = ha_state;
    }
    let live = [("tags", guest.config.get("tags")), ("lock", guest.config.get("lock")), ("pool", pool)];
    for (field, value) in live {
        if let Some(value) = value {
            entry[field] = value.into();
        }
    }
    entry
}

/// The guests that the caller may see.
fn resource_entries(state: &mut State, caller: &Caller) -> Vec<Value> {
    push_if_due(state);
    let is_visible = |guest: &&Guest| state.access.allows(caller, &format!("/vms/{}", guest.id.vmid), "VM.Audit");
    state.guests.iter().filter(is_visible).map(|guest| entry(state, caller, guest)).collect()
}

fn resources(state: &mut State, call: &Call) -> Result<Vec<Value>> {
    let wants = |kind: &str| call.params.get("type").is_none_or(|wanted| wanted == kind);
    let allows = |path: String, privilege| state.access.allows(&call.caller, &path, privilege);
    let mut entries = Vec::new();
    for pool in state.access.pools.keys().filter(|pool| wants("pool") && allows(format!("/pool/{pool}"), "Pool.Audit"))
    {
        entries.push(json!({ "id": format!("/pool/{pool}"), "type": "pool", "pool": pool }));
    }
    for node in &state.nodes.members {
        let name = &node.name;
        if wants("node") {
            let status = if node.online { "online" } else { "offline" };
            let mut entry = json!({ "id": format!("node/{name}"), "type": "node", "node": name, "status": status });
            if let Some(ha_state) = crate::ha::status::node_state(state, name) {
                entry["hastate"] = ha_state.into();
            }
            entries.push(entry);
        }
        let storages = state
            .storage
            .configs
            .values()
            .filter(|config| wants("storage") && state.storage.usable(name, &config.id).is_ok());
        for config in storages.filter(|config| allows(format!("/storage/{}", config.id), "Datastore.Audit")) {
            entries.push(json!({
                "id": format!("storage/{name}/{}", config.id),
                "type": "storage",
                "node": name,
                "storage": config.id,
                "status": if node.online { "available" } else { "unknown" },
                "plugintype": config.type_name(),
                "shared": u8::from(config.shared),
                "content": Vec::from_iter(config.content.iter().cloned()).join(","),
                "disk": state.storage.used(name, &config.id),
                "maxdisk": config.capacity,
            }));
        }
    }
    if wants("vm") {
        entries.extend(resource_entries(state, &call.caller));
    }
    Ok(entries)
}

fn next_id(state: &mut State, call: &Call) -> Result<String> {
    let is_free = |vmid: &u32| state.guests.get(*vmid).is_none();
    match call.params.number("vmid") {
        Some(vmid) if !is_free(&vmid) => Err(ApiError::param("vmid", format!("VM {vmid} already exists"))),
        Some(vmid) => Ok(vmid.to_string()),
        None => {
            let range = state.datacenter.options.id_range();
            let exhausted = format!("unable to get any free VMID in range [{}, {}]", range.start, range.end);
            range.into_iter().find(is_free).map(|vmid| vmid.to_string()).ok_or_else(|| ApiError::failed(exhausted))
        }
    }
}
