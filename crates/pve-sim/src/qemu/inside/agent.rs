//! Calls to the guest agent. One that is not answered keeps its worker busy before it fails.

use serde_json::{Value, json};

use super::exec;
use crate::api::{Call, Perm, Router};
use crate::guest::config::{indexed, is_on, main_option, option};
use crate::guest::operations::power::request_shutdown;
use crate::guest::system::Nic;
use crate::guest::{Config, Guest, GuestKind, Id};
use crate::qemu::request::mac_of;
use crate::schema::{BOOL, INT, Param, TEXT, opt, req};
use crate::task::pause;
use crate::{Result, State, Version, fail};

const MONITOR: Perm = Perm::All("/vms/{vmid}", &["VM.Monitor"]);
const AUDIT: Perm = Perm::Any("/vms/{vmid}", &["VM.GuestAgent.Audit", "VM.GuestAgent.Unrestricted"]);
const POWER: Perm = Perm::Any("/vms/{vmid}", &["VM.PowerMgmt", "VM.GuestAgent.Unrestricted"]);
const UNRESTRICTED: Perm = Perm::All("/vms/{vmid}", &["VM.GuestAgent.Unrestricted"]);
const EXEC: &[Param] = &[req("command", TEXT).array(), opt("input-data", TEXT).max_length(65_536)];

const FILE_WRITE: Perm = Perm::Any("/vms/{vmid}", &["VM.GuestAgent.FileWrite", "VM.GuestAgent.Unrestricted"]);
const FILE: &[Param] = &[req("file", TEXT), req("content", TEXT).max_length(61_440), opt("encode", BOOL)];

type Command = fn(&mut State, &Call, &Id) -> Result<Value>;

const COMMANDS: &[(&str, &str, Perm, &[Param], Command)] = &[
    ("POST", "/nodes/{node}/qemu/{vmid}/agent/ping", AUDIT, &[], |_, _, _| Ok(json!({ "result": {} }))),
    ("GET", "/nodes/{node}/qemu/{vmid}/agent/network-get-interfaces", AUDIT, &[], interfaces),
    ("GET", "/nodes/{node}/qemu/{vmid}/agent/get-host-name", AUDIT, &[], host_name),
    ("POST", "/nodes/{node}/qemu/{vmid}/agent/shutdown", POWER, &[], shutdown),
    ("POST", "/nodes/{node}/qemu/{vmid}/agent/exec", UNRESTRICTED, EXEC, exec::start),
    ("POST", "/nodes/{node}/qemu/{vmid}/agent/file-write", FILE_WRITE, FILE, exec::write_file),
    ("GET", "/nodes/{node}/qemu/{vmid}/agent/exec-status", UNRESTRICTED, &[req("pid", INT)], exec::status),
];

pub fn routes(router: &mut Router) {
    for &(method, path, perm, params, command) in COMMANDS {
        router.add(method, path, MONITOR).until(Version::V8).params(params).run_async(move |call| ask(call, command));
        router.add(method, path, perm).since(Version::V9).params(params).run_async(move |call| ask(call, command));
    }
}

pub fn is_enabled(config: &Config) -> bool {
    is_on(config.get("agent").and_then(|agent| main_option(agent, "enabled")))
}

async fn ask(call: Call, command: Command) -> Result<Value> {
    let id = Id::of(GuestKind::Qemu, &call);
    let answer = call.cluster.with(|state| -> Result<_> {
        let script = state.guests.script(id.vmid).clone();
        let guest = id.get_mut(state)?;
        guest.counters.agent_queries += 1;
        if guest.config.get("agent").is_none() {
            fail!("No QEMU guest agent configured");
        }
        let Some(run) = guest.run.as_mut() else { fail!("{id} is not running") };
        if !is_enabled(&guest.config) {
            fail!("QEMU guest agent is not running");
        }
        run.query_agent(&script).then(|| command(state, &call, &id)).transpose()
    })?;
    if let Some(answer) = answer {
        return Ok(answer);
    }
    pause(call.cluster.with(|state| state.settings.agent_timeout)).await;
    fail!("QEMU guest agent is not running")
}

fn host_name(state: &mut State, _: &Call, id: &Id) -> Result<Value> {
    let name = id.get(state)?.run.as_ref().and_then(|run| run.user_data.host_name.as_deref());
    Ok(json!({ "result": { "host-name": name.unwrap_or("localhost") } }))
}

fn shutdown(state: &mut State, call: &Call, id: &Id) -> Result<Value> {
    request_shutdown(state, &call.cluster, id, true);
    Ok(json!({ "result": {} }))
}

/// A guest that was told nothing about its network asks DHCP on its first NIC.
fn nics(guest: &Guest) -> Vec<Nic> {
    let told = guest.run.as_ref().map(|run| run.ip_configs.clone()).unwrap_or_default();
    let describe = |(position, (index, nic)): (usize, (u32, &str))| {
        let fallback = if told.is_empty() && position == 0 { "ip=dhcp" } else { "" };
        let settings = told.get(&index).map_or(fallback, String::as_str);
        Nic {
            index,
            name: format!("eth{index}"),
            mac: mac_of(nic).to_owned(),
            link_down: is_on(option(nic, "link_down")),
            ipv4: option(settings, "ip").map(str::to_owned),
            ipv6: option(settings, "ip6").map(str::to_owned),
        }
    };
    indexed(&guest.config.current, "net").into_iter().enumerate().map(describe).collect()
}

fn interfaces(state: &mut State, _: &Call, id: &Id) -> Result<Value> {
    let script = state.guests.script(id.vmid).clone();
    let guest = id.get_mut(state)?;
    let (nics, serial) = (nics(guest), guest.counters.agent_queries);
    let interfaces = guest.run.as_mut().map(|run| run.interfaces(&script, id.vmid, &nics, serial)).unwrap_or_default();
    let described = interfaces.iter().map(|interface| {
        let mut entry = interface.describe(["ipv4", "ipv6"]);
        entry["statistics"] = json!({
            "rx-bytes": serial * 1500, "rx-packets": serial, "rx-errs": 0, "rx-dropped": 0,
            "tx-bytes": serial * 1500, "tx-packets": serial, "tx-errs": 0, "tx-dropped": 0,
        });
        entry
    });
    Ok(json!({ "result": Vec::from_iter(described) }))
}
