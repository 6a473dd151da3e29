//! The privileges that each key of a container needs.

use super::schema::FEATURES;
use crate::api::Call;
use crate::guest::Id;
use crate::guest::config::family;
use crate::guest::drive::Drive;
use crate::guest::rights::{check_bridge_use, check_guest, check_space};
use crate::guest::tags;
use crate::schema::parse_props;
use crate::{ApiError, Result, State};

/// One key of a create or an update.
pub struct Change<'a> {
    pub key: &'a str,
    pub old: Option<&'a str>,
    pub new: Option<&'a str>,
}

fn root_only(what: &str) -> Result<()> {
    Err(ApiError::forbidden(&format!("{what} is only allowed for root@pam")))
}

pub fn check(state: &State, call: &Call, id: &Id, change: &Change, is_unprivileged: bool) -> Result<()> {
    let needs = |privilege| check_guest(state, call, &[privilege]);
    match family(change.key) {
        _ if call.caller.is_root() => Ok(()),
        "cores" | "cpuunits" | "cpulimit" => needs("VM.Config.CPU"),
        "memory" | "swap" => needs("VM.Config.Memory"),
        "nameserver" | "searchdomain" | "hostname" => needs("VM.Config.Network"),
        "net" => {
            needs("VM.Config.Network")?;
            change.old.into_iter().chain(change.new).try_for_each(|nic| check_bridge_use(state, call, nic))
        }
        "rootfs" | "mp" => {
            needs("VM.Config.Disk")?;
            change.new.map_or(Ok(()), |mount| check_mount(state, call, id, &Drive::parse(mount)))
        }
        "dev" => root_only("configuring device passthrough"),
        "hookscript" => root_only("changing the hookscript"),
        "features" if !is_unprivileged => root_only("changing feature flags for privileged container"),
        "features" => {
            let [mut old, mut new] = [change.old, change.new]
                .map(|text| parse_props(FEATURES, text.unwrap_or_default(), state.version).unwrap_or_default());
            let changes_nesting = old.remove("nesting") != new.remove("nesting");
            match old == new {
                false => root_only("changing feature flags (except nesting)"),
                true if changes_nesting => needs("VM.Allocate"),
                true => Ok(()),
            }
        }
        "tags" => tags::check_change(state, call, id, change.old.unwrap_or_default(), change.new.unwrap_or_default()),
        _ => needs("VM.Config.Options"),
    }
}

fn check_mount(state: &State, call: &Call, id: &Id, mount: &Drive) -> Result<()> {
    match mount.storage() {
        None => root_only(&format!("mount point type {}", super::mounts::host_type(mount))),
        Some(storage) if mount.requested_size().is_some() => check_space(state, call, storage),
        Some(_) => state.storage.check_access(&state.access, &call.caller, Some(id.vmid), &mount.volume),
    }
}
