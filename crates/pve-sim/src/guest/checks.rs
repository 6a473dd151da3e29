//! Checks that both kinds of guest make of a request.

use super::config::option;
use super::{GuestKind, Id};
use crate::api::Call;
use crate::{ApiError, Result, State, fail};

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
