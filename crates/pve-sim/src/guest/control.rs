//! `/_sim/guests`: scripting guests, and looking inside them.

use serde_json::{Map, Value, json};

use super::drive::drives;
use super::operations::power::power_off;
use super::script::Script;
use super::system::Progress;
use super::{Guest, Id};
use crate::api::{Control, Router};
use crate::qemu::inside::password;
use crate::{ApiError, Result, State};

pub fn routes(router: &mut Router) {
    router
        .control("GET", "/_sim/guests", |state, _| Ok(state.guests.iter().map(|guest| report(state, guest)).collect()));
    router
        .control("GET", "/_sim/guests/{guest}", |state, control| Ok(report(state, find(state, control)?.get(state)?)));
    router.control("PUT", "/_sim/guests/{guest}", |state, control| set_script(state, control, Some(control.parse()?)));
    router.control("DELETE", "/_sim/guests/{guest}", |state, control| set_script(state, control, None));
    router.control("GET", "/_sim/guests/{guest}/files", |state, control| {
        Ok(crate::ssh::guest::files(state, &find(state, control)?))
    });
    router.control("POST", "/_sim/guests/{guest}/check-password", check_password);
    router.control("POST", "/_sim/guests/{guest}/power-off", |state, control| {
        power_off(state, &find(state, control)?, true);
        Ok(Value::Null)
    });
}

fn is_selected(guest: &Guest, selector: &str) -> bool {
    guest.id.vmid.to_string() == selector || guest.name() == Some(selector)
}

fn find(state: &State, control: &Control) -> Result<Id> {
    let selector = control.params.text("guest");
    let guest = state.guests.iter().find(|guest| is_selected(guest, selector));
    guest
        .map(|guest| guest.id.clone())
        .ok_or_else(|| ApiError::new(404, format!("no guest has the ID or name '{selector}'")))
}

/// A guest that is running begins its new script from the top.
fn set_script(state: &mut State, control: &Control, script: Option<Script>) -> Result<Value> {
    let (selector, scripts) = (control.params.text("guest"), &mut state.guests.scripts);
    match (selector.parse::<u32>(), script) {
        (_, script) if selector == "default" => scripts.default = script.unwrap_or_default(),
        (Ok(vmid), Some(script)) => drop(scripts.by_vmid.insert(vmid, script)),
        (Ok(vmid), None) => drop(scripts.by_vmid.remove(&vmid)),
        (Err(_), Some(script)) => drop(scripts.by_name.insert(selector.to_owned(), script)),
        (Err(_), None) => drop(scripts.by_name.remove(selector)),
    }
    for guest in state.guests.all.values_mut() {
        let follows_default = std::ptr::eq(scripts.find(guest.id.vmid, guest.name()), &scripts.default);
        let is_affected = if selector == "default" { follows_default } else { is_selected(guest, selector) };
        if let Some(run) = guest.run.as_mut().filter(|_| is_affected) {
            run.progress = Progress::default();
        }
    }
    Ok(Value::Null)
}

fn check_password(state: &mut State, control: &Control) -> Result<Value> {
    let guest = find(state, control)?.get(state)?;
    let given = control.body["password"].as_str().ok_or_else(|| ApiError::new(400, "the body needs a 'password'"))?;
    let stored = guest.config.get("cipassword").or(guest.made_with.get("password").map(String::as_str));
    Ok(json!({ "matches": stored.is_some_and(|stored| password::matches(stored, given)) }))
}

fn report(state: &State, guest: &Guest) -> Value {
    let Id { kind, node, vmid } = &guest.id;
    let volume = |(key, drive): (&str, super::drive::Drive)| {
        let volume = state.storage.find(node, &drive.volume)?;
        let facts = json!({
            "volid": volume.volid,
            "size": volume.size,
            "content_id": volume.content_id,
            "disk_id": volume.disk_id,
        });
        Some((key.to_owned(), facts))
    };
    let mut report = json!({
        "vmid": vmid,
        "type": kind.name(),
        "node": node,
        "name": guest.name(),
        "status": guest.status(),
        "pool": state.access.pool_of(*vmid),
        "config": guest.config.current,
        "pending": guest.config.pending,
        "pending_deletes": Vec::from_iter(guest.config.deletes.keys()),
        "volumes": Map::from_iter(drives(&guest.config.current).filter_map(volume)),
        "cloud_init": guest.cloud_init,
        "made_with": guest.made_with,
        "script": state.guests.script(*vmid),
    });
    for (name, count) in json!(guest.counters).as_object().into_iter().flatten() {
        report[name] = count.clone();
    }
    report
}
