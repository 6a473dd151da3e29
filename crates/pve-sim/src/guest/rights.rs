//! The privileges that both kinds of guest ask of a caller.

use super::Id;
use super::config::option;
use crate::api::{Call, Perm};
use crate::{ApiError, Result, State};

pub const AUDIT: Perm = Perm::All("/vms/{vmid}", &["VM.Audit"]);
pub const ALLOCATE: Perm = Perm::All("/vms/{vmid}", &["VM.Allocate"]);
pub const CONFIG_DISK: Perm = Perm::All("/vms/{vmid}", &["VM.Config.Disk"]);
pub const MIGRATE: Perm = Perm::All("/vms/{vmid}", &["VM.Migrate"]);
pub const POWER: Perm = Perm::All("/vms/{vmid}", &["VM.PowerMgmt"]);
pub const CLONE: Perm = Perm::Custom(|state, call| {
    let may_clone = state.access.allows(&call.caller, &format!("/vms/{}", call.params.text("vmid")), "VM.Clone");
    ensure_allowed(may_clone && may_allocate(state, call, "newid"))
});

fn ensure_allowed(allowed: bool) -> Result<()> {
    if allowed { Ok(()) } else { Err(ApiError::forbidden("")) }
}

fn may_allocate(state: &State, call: &Call, id_param: &str) -> bool {
    let pool = call.params.get("pool").map(|pool| format!("/pool/{pool}"));
    let mut paths = pool.into_iter().chain([format!("/vms/{}", call.params.text(id_param))]);
    paths.any(|path| state.access.allows(&call.caller, &path, "VM.Allocate"))
}

/// The checks that open a create.
pub fn check_create(state: &State, call: &Call) -> Result<()> {
    state.nodes.check_quorum()?;
    call.params.get("pool").map_or(Ok(()), |pool| state.access.check_pool_exists(pool))?;
    if call.params.flag("ha-managed") {
        state.access.check(&call.caller, "/", &["Sys.Console"])?;
    }
    ensure_allowed(may_allocate(state, call, "vmid"))
}

/// Needs one of `privileges` on the call's guest, or on the pool that it is being created in.
pub fn check_guest(state: &State, call: &Call, privileges: &[&str]) -> Result<()> {
    let on_pool = |pool| state.access.check_any(&call.caller, &format!("/pool/{pool}"), privileges).is_ok();
    if call.params.get("pool").is_some_and(on_pool) {
        return Ok(());
    }
    state.access.check_any(&call.caller, &format!("/vms/{}", call.params.text("vmid")), privileges)
}

/// Rights through a pool that the guest has not joined yet do not count for tags.
pub fn check_tags(state: &State, call: &Call, id: &Id) -> Result<()> {
    state.access.check(&call.caller, &format!("/vms/{}", id.vmid), &["VM.Config.Options"])
}

pub fn check_space(state: &State, call: &Call, storage: &str) -> Result<()> {
    state.access.check(&call.caller, &format!("/storage/{storage}"), &["Datastore.AllocateSpace"])
}

pub fn check_root_options(call: &Call, options: &[&str]) -> Result<()> {
    let is_set = |name: &&&str| call.params.get(name).is_some_and(|value| value != "0");
    match options.iter().find(is_set) {
        Some(name) if !call.caller.is_root() => Err(ApiError::param(*name, "Only root may use this option.")),
        _ => Ok(()),
    }
}

/// Needs the right to use a NIC's bridge, with its VLAN tag if it has one.
pub fn check_bridge_use(state: &State, call: &Call, nic: &str) -> Result<()> {
    let Some(bridge) = option(nic, "bridge") else { return Ok(()) };
    let tag = option(nic, "tag").map(|tag| format!("/{tag}")).unwrap_or_default();
    let zone = state.sdn.zone_of(&call.node, bridge).unwrap_or("localnetwork");
    state.access.check(&call.caller, &format!("/sdn/zones/{zone}/{bridge}{tag}"), &["SDN.Use"])
}
