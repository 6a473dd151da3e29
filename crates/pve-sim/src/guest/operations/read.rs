//! Reading a guest's configuration and status.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::api::{Call, Perm, Router};
use crate::guest::config::{Section, indexed, main_option, option};
use crate::guest::drive::{Drive, drives};
use crate::guest::rights::AUDIT;
use crate::guest::{Guest, GuestKind, Id, on};
use crate::node::CORES;
use crate::schema::{BOOL, Kind, formats, opt};
use crate::{ApiError, Result, State, Version};

pub const MASK: &str = "**********";
const PRESSURES: &[&str] = &["cpufull", "cpusome", "iofull", "iosome", "memoryfull", "memorysome"];

pub fn routes(router: &mut Router, kind: GuestKind) {
    let params = [opt("current", BOOL), opt("snapshot", formats::CONFIG_ID).max_length(40)];
    router.get(guest_path!(kind, "/config"), AUDIT).params(&params).run(on(kind, config));
    router.get(guest_path!(kind, "/pending"), AUDIT).run(on(kind, pending));
    router.get(guest_path!(kind, "/status/current"), AUDIT).run(on(kind, current_status));
    router
        .get(kind.pick("/nodes/{node}/qemu", "/nodes/{node}/lxc"), Perm::User)
        .params(kind.pick(&[opt("full", BOOL)][..], &[]))
        .run(on(kind, list));
}

/// Only integers and booleans come back as numbers.
fn typed(kind: GuestKind, key: &str, value: &str) -> Value {
    let is_integer =
        key == "snaptime" || kind.key(key).is_some_and(|key| matches!(key.kind, Kind::Bool | Kind::Int { .. }));
    match value.parse::<i64>() {
        _ if key == "cipassword" => MASK.into(),
        Ok(number) if is_integer => number.into(),
        _ => value.into(),
    }
}

pub fn section_json(kind: GuestKind, section: &Section) -> Map<String, Value> {
    section.iter().map(|(key, value)| (key.clone(), typed(kind, key, value))).collect()
}

fn config(state: &mut State, call: &Call, id: Id) -> Result<Value> {
    let config = &id.get(state)?.config;
    let mut reply = match (call.params.get("snapshot"), call.params.flag("current")) {
        (Some(_), true) => {
            return Err(ApiError::param("snapshot", "cannot use 'snapshot' parameter with 'current'"));
        }
        (None, false) => section_json(id.kind, &config.with_pending()),
        (snapshot, _) => section_json(id.kind, config.section(snapshot)?),
    };
    reply.insert("digest".to_owned(), config.digest().into());
    if !config.raw.is_empty() {
        reply.insert("lxc".to_owned(), json!(config.raw));
    }
    Ok(reply.into())
}

fn pending(state: &mut State, _: &Call, id: Id) -> Result<Vec<Value>> {
    let config = &id.get(state)?.config;
    let keys: BTreeSet<_> = config.current.keys().chain(config.pending.keys()).collect();
    let entry = |key: &String| {
        let mut entry = json!({ "key": key });
        for (field, section) in [("value", &config.current), ("pending", &config.pending)] {
            if let Some(value) = section.get(key) {
                entry[field] = typed(id.kind, key, value);
            }
        }
        if let Some(force) = config.deletes.get(key) {
            entry["delete"] = (1 + u8::from(*force)).into();
        }
        entry
    };
    Ok(keys.into_iter().map(entry).chain([json!({ "key": "digest", "value": config.digest() })]).collect())
}

/// The memory in a section, in MiB.
pub fn memory(section: &Section) -> u64 {
    section.get("memory").and_then(|text| main_option(text, "current")?.parse().ok()).unwrap_or(512)
}

fn boot_disk_size(guest: &Guest) -> u64 {
    let config = &guest.config;
    let older = [config.get("bootdisk").unwrap_or("rootfs").to_owned()];
    let order = crate::qemu::running::boot::order(config.get("boot")).into_iter().chain(older);
    let mut disks = order.filter_map(|key| drives(&config.current).find(|(other, _)| *other == key));
    disks.find(|(_, drive)| !drive.is_cdrom()).map_or(0, |(_, drive)| Drive::size(&drive))
}

fn cpus(guest: &Guest) -> Value {
    let config = &guest.config;
    let limit = config.get("cpulimit").and_then(|limit| limit.parse::<f64>().ok()).filter(|limit| *limit > 0.0);
    match (guest.id.kind, config.number("cores"), limit) {
        (GuestKind::Qemu, ..) => config.number("vcpus").unwrap_or(config.max_cpus().min(CORES)).into(),
        (GuestKind::Lxc, None, Some(limit)) => limit.into(),
        (GuestKind::Lxc, cores, _) => cores.unwrap_or(CORES).into(),
    }
}

/// The summary as its node gives it, where a VM has more keys than in the cluster's list, and no disk traffic.
fn node_summary(guest: &Guest, version: Version) -> Value {
    let (mut summary, config) = (summary(guest), &guest.config);
    let Some(fields) = summary.as_object_mut().filter(|_| guest.id.kind == GuestKind::Qemu) else { return summary };
    fields.retain(|key, _| key != "diskread" && key != "diskwrite");
    if let Some(least) = config.number("balloon").filter(|least| *least > 0) {
        summary["balloon_min"] = least.saturating_mul(1 << 20).into();
        summary["shares"] = config.number("shares").unwrap_or(1000).into();
    }
    if !indexed(&config.current, "serial").is_empty() {
        summary["serial"] = 1.into();
    }
    if version >= Version::V9 {
        summary["memhost"] = 0.into();
        for kind in PRESSURES.iter().filter(|_| guest.run.is_some()) {
            summary[format!("pressure{kind}")] = 0.into();
        }
    }
    summary
}

/// A guest's entry in its node's list. The guests do no work, so their usage is zero.
pub fn summary(guest: &Guest) -> Value {
    let (config, id) = (&guest.config, &guest.id);
    let unnamed = id.kind.pick(id.to_string(), format!("CT{}", id.vmid));
    let mut summary = json!({
        "vmid": id.vmid,
        "name": guest.name().unwrap_or(&unnamed),
        "status": guest.status(),
        "cpus": cpus(guest),
        "maxmem": memory(&config.current).saturating_mul(1 << 20),
        "maxdisk": boot_disk_size(guest),
        "uptime": guest.run.as_ref().map_or(0, |run| run.started.elapsed().as_secs()),
        "cpu": 0, "mem": 0, "disk": 0, "diskread": 0, "diskwrite": 0, "netin": 0, "netout": 0,
    });
    for key in ["lock", "tags"] {
        if let Some(value) = config.get(key) {
            summary[key] = value.into();
        }
    }
    if config.flag("template") {
        summary["template"] = 1.into();
    }
    if guest.run.is_some() {
        summary["pid"] = (10_000 + guest.counters.starts).into();
    }
    if id.kind == GuestKind::Lxc {
        summary["type"] = "lxc".into();
        summary["swap"] = 0.into();
        summary["maxswap"] = config.number("swap").unwrap_or(512).saturating_mul(1 << 20).into();
    }
    summary
}

fn current_status(state: &mut State, _: &Call, id: Id) -> Result<Value> {
    let mut status = node_summary(id.get(state)?, state.version);
    status["ha"] = crate::ha::status::of_guest(state, &id);
    let guest = id.get(state)?;
    if id.kind == GuestKind::Qemu {
        status["qmpstatus"] = if guest.is_paused() { "paused" } else { guest.status() }.into();
    }
    if let Some(display) = guest.config.get("vga") {
        status["clipboard"] = option(display, "clipboard").into();
        if main_option(display, "type").is_some_and(|kind| kind.starts_with("qxl") || kind.starts_with("virtio")) {
            status["spice"] = 1.into();
        }
    }
    if crate::qemu::inside::agent::is_enabled(&guest.config) {
        status["agent"] = 1.into();
    }
    Ok(status)
}

fn list(state: &mut State, call: &Call, here: Id) -> Result<Vec<Value>> {
    let is_listed = |guest: &&Guest| {
        guest.id == here.sibling(guest.id.vmid)
            && state.access.allows(&call.caller, &format!("/vms/{}", guest.id.vmid), "VM.Audit")
    };
    Ok(state.guests.iter().filter(is_listed).map(|guest| node_summary(guest, state.version)).collect())
}
