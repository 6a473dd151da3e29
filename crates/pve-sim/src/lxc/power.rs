//! The power routes of a container, and the interfaces of one that runs.

use serde_json::Value;

use crate::api::{Call, Router};
use crate::guest::checks::check_bridge_exists;
use crate::guest::config::{indexed, is_key, is_on, option};
use crate::guest::drive::drives;
use crate::guest::operations::creation;
use crate::guest::operations::migrate::{migrate, preconditions};
use crate::guest::operations::power::{self, SKIP_LOCK, TIMEOUT};
use crate::guest::rights::{AUDIT, MIGRATE, POWER};
use crate::guest::script::Interface;
use crate::guest::system::Nic;
use crate::guest::{GuestKind, Id, on};
use crate::schema::{BOOL, TEXT, formats, matches, opt, req};
use crate::task::Task;
use crate::{Release, Result, State, Version};

pub fn routes(router: &mut Router) {
    let (kind, flag) = (GuestKind::Lxc, |name| opt(name, BOOL));
    let mut action = |path, params: &[_], handler| router.post(path, POWER).params(params).run(on(kind, handler));
    action("/nodes/{node}/lxc/{vmid}/status/start", &[SKIP_LOCK, flag("debug")], power::start);
    action("/nodes/{node}/lxc/{vmid}/status/stop", &[SKIP_LOCK, flag("overrule-shutdown")], power::stop);
    action("/nodes/{node}/lxc/{vmid}/status/shutdown", &[TIMEOUT, flag("forceStop")], power::shutdown);
    action("/nodes/{node}/lxc/{vmid}/status/reboot", &[TIMEOUT], power::reboot);
    let path = "/nodes/{node}/lxc/{vmid}/migrate";
    let route = router.post(path, MIGRATE).params(&[flag("online"), flag("restart"), opt("target-storage", TEXT)]);
    route.params(&[req("target", formats::NODE), TIMEOUT, creation::BANDWIDTH]).run(on(kind, migrate));
    router.get(path, MIGRATE).since(Version::V9).params(&[opt("target", formats::NODE)]).run(on(kind, preconditions));
    router.get("/nodes/{node}/lxc/{vmid}/interfaces", AUDIT).run(on(kind, interfaces));
}

/// No archive is looked into, so a container has systemd if its template is named like Proxmox's own that have it.
pub(super) fn warn_about_nesting(task: &Task, id: &Id) -> Result<()> {
    let lacks_nesting = task.cluster.with(|state| -> Result<bool> {
        let guest = id.get(state)?;
        let has_systemd = |name: &String| matches(r".*/(debian|ubuntu)-[\d.]+-standard_.*", name);
        let nests = is_on(guest.config.get("features").and_then(|features| option(features, "nesting")));
        Ok(!nests && guest.made_with.get("ostemplate").is_some_and(has_systemd))
    })?;
    if lacks_nesting && task.cluster.release() >= Release::V9_2 {
        task.warn("Systemd 257 detected. You may need to enable nesting.");
    }
    Ok(())
}

/// What a start does before the container runs.
pub fn prepare(task: &Task, id: &Id) -> Result<()> {
    warn_about_nesting(task, id)?;
    let state = task.cluster.state();
    let keys = &id.get(&state)?.config.current;
    for (_, mount) in drives(keys).filter(|(key, mount)| !is_key(key, "unused") && mount.storage().is_some()) {
        state.storage.get(&id.node, &mount.volume)?;
    }
    indexed(keys, "net").into_iter().try_for_each(|(_, nic)| check_bridge_exists(&state, &id.node, nic))
}

/// Null for a container that is stopped or missing.
fn interfaces(state: &mut State, _: &Call, id: Id) -> Result<Value> {
    let script = state.guests.script(id.vmid).clone();
    let Ok(guest) = id.get_mut(state) else { return Ok(Value::Null) };
    guest.counters.agent_queries += 1;
    let nic = |(index, nic): (u32, &str)| {
        let [name, mac, ipv4, ipv6] = ["name", "hwaddr", "ip", "ip6"].map(|key| option(nic, key).map(str::to_owned));
        let link_down = is_on(option(nic, "link_down"));
        Nic { index, name: name.unwrap_or_default(), mac: mac.unwrap_or_default(), link_down, ipv4, ipv6 }
    };
    let nics: Vec<_> = indexed(&guest.config.current, "net").into_iter().map(nic).collect();
    let listed = guest.run.as_mut().map(|run| run.interfaces(&script, id.vmid, &nics, guest.counters.agent_queries));
    Ok(listed.map_or(Value::Null, |interfaces| interfaces.iter().map(describe).collect()))
}

fn describe(interface: &Interface) -> Value {
    let mut entry = interface.describe(["inet", "inet6"]);
    entry["hwaddr"] = interface.mac.clone().into();
    for address in &interface.addresses {
        entry[if address.0.addr().is_ipv4() { "inet" } else { "inet6" }] = address.0.to_string().into();
    }
    entry
}
