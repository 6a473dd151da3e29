//! Handing a container's volume to another container.

use crate::api::Call;
use crate::guest::Id;
use crate::guest::config::is_key;
use crate::guest::drive::{Drive, drives};
use crate::guest::rights::check_space;
use crate::{Result, State, fail, task};

fn keys(call: &Call) -> (&str, &str) {
    (call.params.text("volume"), call.params.get("target-volume").unwrap_or(call.params.text("volume")))
}

fn check(state: &State, call: &Call, id: &Id, target: &Id) -> Result<Drive> {
    let (key, target_key) = keys(call);
    if key == "rootfs" || target_key == "rootfs" {
        fail!("Cannot move to/from 'rootfs'");
    }
    if is_key(key, "unused") && !is_key(target_key, "unused") {
        fail!("Moving an unused volume to a used one is not possible");
    }
    match state.guests.get(target.vmid) {
        None => fail!("could not find {target}"),
        Some(other) if other.id.node != id.node => {
            fail!("Both containers need to be on the same node ({} != {})", id.node, other.id.node)
        }
        Some(_) => {}
    }
    let (config, target_config) = (id.load_unlocked(state)?, target.load_unlocked(state)?);
    if config.flag("template") || target_config.flag("template") {
        fail!("Can't move volumes from or to template CT");
    }
    config.check_digest(call.params.get("digest"))?;
    target_config.check_digest(call.params.get("target-digest"))?;
    let Some(mount) = config.get(key).map(Drive::parse) else {
        fail!("volume '{key}' for container '{}' does not exist", id.vmid)
    };
    if target_config.get(target_key).is_some() {
        fail!("Target volume key '{target_key}' is already in use for container '{}'", target.vmid);
    }
    if config.snapshots.values().flat_map(drives).any(|(_, kept)| kept.volume == mount.volume) {
        fail!("Cannot move volume used by a snapshot to another container");
    }
    let Some(storage) = mount.storage() else { fail!("Cannot move a bindmount or device mount to another container") };
    if id.is_running(state) && !is_key(key, "unused") {
        fail!("Cannot move in-use volume while the source CT is running - detach or shutdown first");
    }
    check_space(state, call, storage)?;
    Ok(mount)
}

pub fn reassign(state: &mut State, call: &Call, id: Id) -> Result<String> {
    let target = id.sibling(call.params.number("target-vmid").unwrap_or_default());
    state.access.check(&call.caller, &format!("/vms/{}", target.vmid), &["VM.Config.Disk"])?;
    check(state, call, &id, &target)?;
    let ((key, target_key), own_call) = (keys(call), call.clone());
    let subject = format!("{}-{key}>{}-{target_key}", id.vmid, target.vmid);
    Ok(task::spawn(state, call, "move_volume", subject, |task| async move {
        let _lock = id.lock(&task.cluster).await?;
        let _target_lock = if target == id { None } else { Some(target.lock(&task.cluster).await?) };
        task.work().await?;
        let (state, (key, target_key)) = (&mut *task.cluster.state(), keys(&own_call));
        let mut mount = check(state, &own_call, &id, &target)?;
        mount.volume = state.storage.reassign(&id.node, &mount.volume, target.vmid)?;
        id.edit(state, |config| drop(config.current.remove(key)))?;
        target.edit(state, |config| config.set(target_key, mount.text_for(target_key)))
    }))
}
