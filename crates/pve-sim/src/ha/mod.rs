//! High availability: resources, the groups of Proxmox VE 8, the rules of 9, and the manager that acts on them.

mod groups;
mod local;
mod manager;
mod placement;
pub(crate) mod requests;
pub(crate) mod rounds;
mod rules;
mod service;
pub(crate) mod status;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::api::{Call, Perm, Router};
use crate::guest::{GuestKind, Id};
use crate::schema::formats::{self, ensure};
use crate::schema::{BOOL, Kind, Param, TEXT, int_from, matches, one_of, opt, req};
use crate::section::{self, EDIT, Section, SectionType, Sections, locked, text, with};
use crate::{Result, State, Version, fail};

const LOCK: &str = "domain-ha";
const AUDIT: Perm = Perm::All("/", &["Sys.Audit"]);
const MODIFY: Perm = Perm::All("/", &["Sys.Console"]);
const COMMENT: Param = opt("comment", TEXT).max_length(4096);
const NODES: Kind = Kind::List(|text| {
    ensure(
        matches(r"[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?(:\d+)?", text),
        "value does not look like a valid node name",
    )
});
const RESOURCE: &str = "/cluster/ha/resources/{sid}";
const SID: &[Param] = &[req("sid", Kind::Pattern(r"((vm|ct):)?\d+"))];
const TYPE: &[Param] = &[opt("type", one_of(&["ct", "vm"]))];
const KEYS: &[Param] = &[
    COMMENT,
    opt("auto-rebalance", BOOL).since_release(crate::Release::V9_2),
    opt("failback", BOOL).since(Version::V9),
    opt("group", formats::CONFIG_ID),
    opt("max_relocate", int_from(0)),
    opt("max_restart", int_from(0)),
    opt("state", one_of(&["started", "stopped", "enabled", "disabled", "ignored"])),
];

/// The HA configuration, and what its manager is doing.
#[derive(Default)]
pub struct Ha {
    resources: Sections,
    groups: Sections,
    rules: Sections,
    /// What is wanted of the guests that are managed by their script, and so have no resource to say it.
    unlisted: BTreeMap<u32, &'static str>,
    manager: manager::Manager,
    /// The guests on which a node's local manager is working.
    at_work: BTreeSet<u32>,
    steering: rounds::RoundControls,
}

pub(crate) fn routes(router: &mut Router) {
    router
        .get("/cluster/ha/resources", AUDIT)
        .params(TYPE)
        .run(|state, call| Ok(listing(&state.ha.resources, "sid", call)));
    router.get(RESOURCE, AUDIT).params(SID).run(|state, call| {
        let sid = sid(state, call)?;
        let Some(resource) = state.ha.resources.get(&sid) else { fail!("no such resource '{sid}'") };
        Ok(describe(&state.ha.resources, "sid", &sid, resource))
    });
    let create = locked(LOCK, "", create);
    router.post("/cluster/ha/resources", MODIFY).params(&[SID, TYPE, KEYS].concat()).run_async(create);
    let update = locked(LOCK, "", update);
    router.put(RESOURCE, MODIFY).params(&[SID, EDIT, KEYS].concat()).run_async(update);
    let purge = [opt("purge", BOOL).since(Version::V9)];
    router.delete(RESOURCE, MODIFY).params(SID).params(&purge).run_async(locked(LOCK, "", |state, call| {
        let sid = sid(state, call)?;
        if !state.ha.resources.contains_key(&sid) {
            fail!("cannot delete service '{sid}', not HA managed!");
        }
        withdraw(state, vmid_in(&sid), call.params.get("purge").is_none() || call.params.flag("purge"));
        Ok(())
    }));
    groups::routes(router);
    requests::routes(router);
    rounds::routes(router);
    rules::routes(router);
    status::routes(router);
}

fn describe(file: &Sections, id_key: &str, id: &str, section: &Section) -> Value {
    with(section, [(id_key, id.into()), ("digest", section::digest(file).into())])
}

fn listing(file: &Sections, id_key: &str, call: &Call) -> Value {
    let wanted = file.iter().filter(|(_, row)| call.params.get("type").is_none_or(|kind| kind == text(row, "type")));
    wanted.map(|(id, row)| describe(file, id_key, id, row)).collect()
}

fn vmid_in(sid: &str) -> u32 {
    sid.rsplit(':').next().and_then(|vmid| vmid.parse().ok()).unwrap_or_default()
}

fn type_of(id: &Id) -> &'static str {
    if id.kind == GuestKind::Qemu { "vm" } else { "ct" }
}

fn sid_of(id: &Id) -> String {
    format!("{}:{}", type_of(id), id.vmid)
}

/// A bare vmid stands for the guest that has it.
fn sid(state: &State, call: &Call) -> Result<String> {
    let given = call.params.text("sid");
    match state.guests.get(vmid_in(given)) {
        _ if given.contains(':') => Ok(given.to_owned()),
        Some(guest) => Ok(format!("{}:{given}", type_of(&guest.id))),
        None => fail!("unable do detect SID from VMID - VM/CT {given} does not exist"),
    }
}

fn section_type(name: &'static str) -> SectionType {
    SectionType {
        name,
        required: "",
        optional: "state group comment auto-rebalance failback max_restart max_relocate",
        fixed: "",
    }
}

fn values(state: &State, call: &Call) -> Result<Section> {
    if state.version >= Version::V9 && call.params.get("group").is_some() {
        fail!("invalid parameter 'group': ha groups have been migrated to rules");
    }
    Ok(section::values(&call.params, KEYS))
}

/// Makes a guest an HA resource with these settings. Fails if it already is one.
pub fn enrol(state: &mut State, id: &Id, values: Section) -> Result<()> {
    let sid = sid_of(id);
    if state.ha.resources.contains_key(&sid) {
        fail!("resource ID '{sid}' already defined");
    }
    state.ha.resources.insert(sid, section_type(type_of(id)).create(values)?);
    section::reread(state.ha.resources.values_mut());
    id.get_mut(state)?.is_ha_resource = true;
    Ok(())
}

/// Takes a guest out of the resources, and with `purge` out of the rules. A rule that is left with no guest goes too.
pub fn withdraw(state: &mut State, vmid: u32, purge: bool) {
    state.ha.unlisted.remove(&vmid);
    state.ha.resources.retain(|sid, _| vmid_in(sid) != vmid);
    state.ha.rules.retain(|_, rule| {
        let others =
            Vec::from_iter(text(rule, "resources").split(',').filter(|sid| !purge || vmid_in(sid) != vmid)).join(",");
        rule.insert("resources".to_owned(), others.as_str().into());
        !others.is_empty()
    });
    rules::renumber(&mut state.ha.rules);
    let id = state.guests.get(vmid).map(|guest| guest.id.clone());
    if let Some(guest) = id.and_then(|id| id.get_mut(state).ok()) {
        guest.is_ha_resource = false;
    }
}

fn create(state: &mut State, call: &Call) -> Result<()> {
    let sid = sid(state, call)?;
    let (kind, _) = sid.split_once(':').unwrap_or_default();
    if call.params.get("type").is_some_and(|given| given != kind) {
        fail!("types does not match");
    }
    let guest = state.guests.get(vmid_in(&sid)).map(|guest| guest.id.clone());
    let Some(id) = guest.filter(|id| type_of(id) == kind) else { fail!("resource '{sid}' does not exist in cluster") };
    enrol(state, &id, values(state, call)?).map_err(|error| error.prefixed("create resource failed: "))
}

fn update(state: &mut State, call: &Call) -> Result<()> {
    let (sid, values) = (sid(state, call)?, values(state, call)?);
    if let Some(group) = call.params.get("group").filter(|group| !state.ha.groups.contains_key(*group)) {
        fail!("HA group '{group}' does not exist");
    }
    if call.params.get("state") != Some("disabled") {
        requests::check_not_in_error(state, vmid_in(&sid))?;
    }
    let prefix = if state.version >= Version::V9 { "resources config" } else { "resource" };
    edit(state, call, &sid, values).map_err(|error| error.prefixed(&format!("update {prefix} failed: ")))
}

fn edit(state: &mut State, call: &Call, sid: &str, values: Section) -> Result<()> {
    section::check_digest(call, &section::digest(&state.ha.resources))?;
    let Some(resource) = state.ha.resources.get_mut(sid) else { fail!("no such resource '{sid}'") };
    *resource = section_type("").update(resource, values, &call.params.list("delete"))?;
    section::reread(state.ha.resources.values_mut());
    Ok(())
}
