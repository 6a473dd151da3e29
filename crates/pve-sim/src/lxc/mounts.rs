//! A container's volumes: making, growing and moving them, and turning them into a template's.

use super::update::CONFIGURE;
use crate::api::{Call, Router};
use crate::guest::checks::check_content;
use crate::guest::config::is_key;
use crate::guest::drive::{Drive, drives, is_drive, is_used_elsewhere, size_after};
use crate::guest::operations::creation::BANDWIDTH;
use crate::guest::rights::{ALLOCATE, CONFIG_DISK, check_guest, check_space};
use crate::guest::schema::{DIGEST, RESIZE};
use crate::guest::volumes::{NewVolumes, make_bases, move_to_storage};
use crate::guest::{GuestKind, Id, on};
use crate::schema::formats::{self, ensure};
use crate::schema::{BOOL, Kind, TEXT, opt, req};
use crate::storage::{NewDisk, StorageKind};
use crate::{ApiError, Cluster, Result, State, fail};

const MOUNT: Kind = Kind::Format(|key| {
    ensure(is_drive(key) && GuestKind::Lxc.key(key).is_some(), format!("'{key}' is not the name of a mount point"))
});

pub fn routes(router: &mut Router) {
    let (kind, size) = (GuestKind::Lxc, [req("disk", MOUNT), req("size", RESIZE), DIGEST]);
    let target = [
        req("volume", MOUNT),
        opt("storage", formats::STORAGE_ID),
        opt("delete", BOOL),
        BANDWIDTH,
        DIGEST,
        opt("target-vmid", formats::VMID),
        opt("target-volume", MOUNT),
        opt("target-digest", TEXT).max_length(40),
    ];
    router.put("/nodes/{node}/lxc/{vmid}/resize", CONFIGURE).params(&size).run(on(kind, resize));
    router.post("/nodes/{node}/lxc/{vmid}/move_volume", CONFIG_DISK).params(&target).run(on(kind, move_volume));
    router.post("/nodes/{node}/lxc/{vmid}/template", ALLOCATE).run(on(kind, template));
}

/// What Proxmox calls a mount point that is a path of the node.
pub fn host_type(mount: &Drive) -> &'static str {
    if mount.volume.starts_with("/dev/") { "device" } else { "bind" }
}

/// The mount point with a volume that exists.
pub async fn provide(cluster: &Cluster, volumes: &mut NewVolumes, id: &Id, mut mount: Drive) -> Result<Drive> {
    let Some(storage) = mount.storage().map(str::to_owned) else { return Ok(mount) };
    let Some(size) = mount.requested_size() else {
        return cluster.with(|state| mount.holding(state, &id.node, &mount.volume));
    };
    let allocate = |state: &mut State| {
        let kind = state.storage.config(&storage)?.kind;
        let format = (kind == StorageKind::ZfsPool || (kind.holds_files() && size == 0)).then_some("subvol");
        state.storage.alloc(&id.node, NewDisk { storage: &storage, owner: id.vmid, size, format, name: None })
    };
    mount.volume = volumes.make(&storage, allocate).await?;
    mount.set_size(size);
    Ok(mount)
}

/// The mount point that a call names, and its storage.
fn named(state: &State, call: &Call, id: &Id, key: &str) -> Result<(Drive, String)> {
    let config = id.load_unlocked(state)?;
    config.check_digest(call.params.get("digest"))?;
    let mount = config.get(key).map(Drive::parse);
    let mount = mount.ok_or_else(|| ApiError::failed(format!("disk '{key}' does not exist")))?;
    match mount.storage().map(str::to_owned) {
        Some(storage) => Ok((mount, storage)),
        None => fail!("unable to parse volume ID '{}'", mount.volume),
    }
}

/// Returns the mount point with its new size.
fn check_resize(state: &State, call: &Call, id: &Id) -> Result<Drive> {
    check_guest(state, call, &["VM.Config.Disk"])?;
    let (mut mount, storage) = named(state, call, id, call.params.text("disk"))?;
    check_space(state, call, &storage)?;
    let volume = state.storage.get(&id.node, &mount.volume)?;
    if let Some(owner) = volume.owner.filter(|owner| *owner != id.vmid) {
        fail!("can't resize mount point owned by another container ({owner})");
    }
    let wanted = size_after(call.params.text("size"), volume.size);
    if wanted < volume.size {
        fail!("unable to shrink disk size");
    }
    if wanted == volume.size {
        fail!("disk is already at specified size");
    }
    mount.set_size(wanted);
    Ok(mount)
}

fn resize(state: &mut State, call: &Call, id: Id) -> Result<String> {
    check_resize(state, call, &id)?;
    Ok(id.spawn_locked(state, call, "resize", |task, call, id| async move {
        task.work().await?;
        let state = &mut *task.cluster.state();
        let mount = check_resize(state, &call, &id)?;
        state.storage.resize(&id.node, &mount.volume, mount.size())?;
        id.edit(state, |config| config.set(call.params.text("disk"), mount.to_string()))
    }))
}

fn move_volume(state: &mut State, call: &Call, id: Id) -> Result<String> {
    match (call.params.get("storage"), call.params.get("target-vmid")) {
        (Some(_), None) => {}
        (None, Some(_)) => return super::reassign::reassign(state, call, id),
        (Some(_), Some(_)) => fail!("either set storage or target-vmid, but not both"),
        (None, None) => {
            return Err(ApiError::param("storage", "both 'storage' and 'target-vmid' missing, either needs to be set"));
        }
    }
    let (key, target) = (call.params.text("volume"), call.params.text("storage"));
    check_space(state, call, target)?;
    check_content(state, &id, target)?;
    let (mount, storage) = named(state, call, &id, key)?;
    if id.is_running(state) {
        fail!("cannot move volumes of a running container");
    }
    if storage == target {
        fail!("you can't move a volume to the same storage");
    }
    if call.params.flag("delete") && is_used_elsewhere(&id.get(state)?.config, key, &mount.volume) {
        fail!("you can't move a volume with snapshots and delete the source");
    }
    id.edit(state, |config| config.set("lock", "disk"))?;
    Ok(id.spawn_locked(state, call, "move_volume", |task, call, id| async move {
        let moved = async {
            task.work().await?;
            let (key, target) = (call.params.text("volume"), (call.params.text("storage"), None));
            move_to_storage(&task.cluster, &id, key, target, call.params.flag("delete")).await
        };
        let moved = moved.await;
        task.cluster.with(|state| id.remove_lock(state)).and(moved)
    }))
}

/// Starts a task, and does not tell its UPID.
fn template(state: &mut State, call: &Call, id: Id) -> Result<()> {
    let config = id.load_unlocked(state)?;
    if !config.snapshots.is_empty() {
        fail!("unable to create template, because CT contains snapshots");
    }
    if config.flag("template") {
        fail!("you can't convert a template to a template");
    }
    if id.is_running(state) {
        fail!("you can't convert a CT to template if the CT is running");
    }
    let delay = state.settings.follow_up;
    id.spawn_locked(state, call, "vztemplate", move |task, _, id| async move {
        task.sleep(delay).await?;
        task.work().await?;
        let mut mounts = drives(&config.current).filter(|(key, _)| !is_key(key, "unused"));
        if let Some((_, mount)) = mounts.find(|(_, mount)| mount.storage().is_none()) {
            fail!("Template feature is not available for '{}'", mount.volume);
        }
        let state = &mut *task.cluster.state();
        make_bases(state, &id, None)?;
        id.edit(state, |config| config.set("template", "1"))
    });
    Ok(())
}
