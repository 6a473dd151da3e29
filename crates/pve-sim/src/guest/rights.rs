//! Checks that both kinds of guest make of a caller and of a request.

use super::config::option;
use super::{GuestKind, Id};
use crate::api::{Call, Perm};
use crate::schema::formats::{self, ensure};
use crate::schema::{Kind, Param, TEXT, matches, opt};
use crate::{ApiError, Result, State, fail};

pub const AUDIT: Perm = Perm::All("/vms/{vmid}", &["VM.Audit"]);
pub const ALLOCATE: Perm = Perm::All("/vms/{vmid}", &["VM.Allocate"]);
pub const CONFIG_DISK: Perm = Perm::All("/vms/{vmid}", &["VM.Config.Disk"]);
pub const MIGRATE: Perm = Perm::All("/vms/{vmid}", &["VM.Migrate"]);
pub const POWER: Perm = Perm::All("/vms/{vmid}", &["VM.PowerMgmt"]);
pub const CLONE: Perm = Perm::Custom(|state, call| {
    let may_clone = state.access.allows(&call.caller, &format!("/vms/{}", call.params.text("vmid")), "VM.Clone");
    ensure_allowed(may_clone && may_allocate(state, call, "newid"))
});

pub const KEY_LIST: Kind = Kind::List(formats::config_id);
pub const DIGEST: Param = opt("digest", TEXT).max_length(40);
pub const UPDATE: &[Param] = &[opt("delete", KEY_LIST), opt("revert", KEY_LIST)];
pub const RESIZE: Kind = Kind::Pattern(r"\+?\d+(\.\d+)?[KMGT]?");
pub const TAGS: Kind =
    Kind::List(|tag| ensure(matches(r"(?i)[a-z0-9_][a-z0-9_+.-]*", tag), "invalid characters in tag"));
pub const STARTUP: Kind = Kind::Format(|text| {
    let is_part = |part: &str| part.trim().is_empty() || matches(r"((order|up|down)=)?\d+", part);
    ensure(!text.is_empty() && text.split(',').all(is_part), "unable to parse startup options")
});
pub const IPV4_SETTING: Kind = Kind::Format(|text| match text {
    "dhcp" | "manual" => Ok(()),
    _ => ensure(formats::cidr_v4(text).is_ok(), "value does not look like a valid ipv4 network configuration"),
});
pub const IPV6_SETTING: Kind = Kind::Format(|text| match text {
    "auto" | "dhcp" | "manual" => Ok(()),
    _ => ensure(formats::cidr_v6(text).is_ok(), "value does not look like a valid ipv6 network configuration"),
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

/// Checks that a storage can take new disks of this guest.
pub fn check_content(state: &State, id: &Id, storage: &str) -> Result<()> {
    if state.storage.usable(&id.node, storage)?.allows(id.kind.content()) {
        return Ok(());
    }
    let content = id.kind.pick("vm images", "container directories");
    Err(ApiError::param("storage", format!("storage '{storage}' does not support {content}")))
}

/// The node that a clone is to end up on, if that is another, after the checks that go with it.
pub fn clone_target<'a>(state: &State, call: &'a Call, id: &Id) -> Result<Option<&'a str>> {
    call.params.get("pool").map_or(Ok(()), |pool| state.access.check_pool_exists(pool))?;
    let target = call.params.get("target").filter(|target| *target != id.node && *target != "localhost");
    target.map(|target| state.nodes.get(target)).transpose()?;
    if let Some(storage) = call.params.get("storage") {
        check_content(state, id, storage)?;
        if let Some(target) = target
            && !state.storage.usable(target, storage)?.shared
        {
            fail!("can't clone to non-shared storage '{storage}'");
        }
    }
    state.nodes.check_quorum()?;
    Ok(target)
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

/// Fails as plugging a NIC into a bridge that is not up on the node does.
pub fn check_bridge_exists(state: &State, node: &str, nic: &str) -> Result<()> {
    let network = &state.nodes.get(node)?.network;
    match option(nic, "bridge") {
        Some(bridge) if !network.has_bridge(bridge) && state.sdn.zone_of(node, bridge).is_none() => {
            fail!("bridge '{bridge}' does not exist")
        }
        _ => Ok(()),
    }
}

pub fn check_hookscript(state: &State, node: &str, volid: &str) -> Result<()> {
    if state.storage.parse(volid)?.content != "snippets" {
        fail!("'{volid}' is not in the snippets directory");
    }
    if state.storage.find(node, volid).is_none() {
        fail!("script '{volid}' does not exist");
    }
    Ok(())
}

/// Checks the `delete` and `revert` lists of an update.
pub fn check_key_lists(call: &Call, kind: GuestKind) -> Result<()> {
    let reverted = call.params.list("revert");
    for list in ["revert", "delete"] {
        for key in call.params.list(list) {
            if !kind.key(key).is_some_and(|param| param.exists_in(call.cluster.version)) {
                return Err(ApiError::param(list, format!("unknown option '{key}'")));
            }
            if call.params.get(key).is_some() {
                return Err(ApiError::param(
                    "delete",
                    format!("you can't use '-{key}' and -{list} {key}' at the same time"),
                ));
            }
            if list == "delete" && reverted.contains(&key) {
                let problem = format!("you can't use '-delete {key}' and -revert {key}' at the same time");
                return Err(ApiError::param("revert", problem));
            }
        }
    }
    Ok(())
}

/// The configuration keys among a call's parameters.
pub fn config_keys(call: &Call, kind: GuestKind) -> super::config::Section {
    let keys = call.params.iter().filter(|(key, _)| kind.key(key).is_some());
    keys.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// Checks that each key looks like an OpenSSH public key.
pub fn check_ssh_keys(keys: &str) -> Result<()> {
    let mut lines = keys.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let is_key = |line: &str| {
        let starts = line.char_indices().filter(|(at, _)| *at == 0 || line[..*at].ends_with(' '));
        starts.map(|(at, _)| &line[at..]).any(|rest| russh::keys::PublicKey::from_openssh(rest).is_ok())
    };
    if !lines.all(is_key) {
        fail!("SSH public key validation error");
    }
    Ok(())
}
