//! Making a guest from a backup. Overwriting one with `force` is not simulated.

use super::backup::{self, Archive};
use super::creation::join_pool;
use crate::api::Call;
use crate::cluster::random_uuid;
use crate::guest::checks::{check_content, config_keys};
use crate::guest::config::{family, indexed};
use crate::guest::drive::{Drive, drives, is_drive};
use crate::guest::rights::{check_bridge_use, check_create, check_space};
use crate::guest::volumes::{NewVolumes, alloc_cloud_init, copy_format};
use crate::guest::{Config, GuestKind, Id};
use crate::storage::NewDisk;
use crate::task::Task;
use crate::{ApiError, Result, State, Version, fail, lxc, qemu};

pub fn restore(state: &mut State, call: &Call, id: Id, volid: &str) -> Result<String> {
    check_create(state, call)?;
    if let Some(key) = config_keys(call, id.kind).keys().find(|key| is_drive(key)) {
        return Err(ApiError::param(key, "option conflicts with option 'archive'"));
    }
    let archive = backup::find(state, call, Some(id.vmid), volid)?;
    let prefix = format!("unable to restore {id} - ");
    id.create(state, Config::locked("create")).map_err(|error| error.prefixed(&prefix))?;
    let (kind, volid) = (id.kind.task("restore"), volid.to_owned());
    Ok(id.spawn_locked(state, call, &kind, |task, call, id| async move {
        let mut volumes = NewVolumes::new(&task.cluster, &id);
        let built = build(&task, &call, &id, archive, &mut volumes).await;
        if let Err(error) = volumes.keep_if_ok(built) {
            // A VM stays behind, empty and unlocked.
            let state = &mut *task.cluster.state();
            match id.kind {
                GuestKind::Qemu => id.remove_lock(state)?,
                GuestKind::Lxc => id.remove(state),
            }
            return Err(error.prefixed(&prefix));
        }
        task.cluster.with(|state| id.get_mut(state).map(|guest| guest.made_with.insert("archive", volid)))?;
        join_pool(&call, &id).await
    }))
}

async fn build(task: &Task, call: &Call, id: &Id, archive: Archive, volumes: &mut NewVolumes) -> Result<()> {
    task.work().await?;
    if archive.kind != id.kind {
        fail!("ERROR: file is no backup of a {}", id.kind.label());
    }
    let mut config = archive.config.clone();
    config.current.retain(|key, _| !["unused", "parent", "lock"].contains(&family(key)));
    task.cluster.with(|state| check_rights(state, call, id, &config))?;
    for (key, drive) in drives(&config.current.clone()).filter(|(_, drive)| !drive.is_removable()).collect::<Vec<_>>() {
        let Some(own) = drive.storage() else { continue };
        let (storage, saved) =
            (call.params.get("storage").unwrap_or(id.kind.pick(own, "local")), archive.volumes.get(key));
        if id.kind == GuestKind::Qemu && saved.is_none() && !drive.is_cloud_init() {
            config.current.remove(key);
            continue;
        }
        let make = |state: &mut State| {
            check_content(state, id, storage)?;
            check_space(state, call, storage)?;
            let format = copy_format(state, id, &drive.volume, storage, None)?;
            if drive.is_cloud_init() {
                return alloc_cloud_init(state, id, storage, &format);
            }
            let size = saved.map_or(drive.size(), |saved| saved.size);
            let disk = NewDisk { storage, owner: id.vmid, size, format: Some(&format), name: None };
            let volid = state.storage.alloc(&id.node, disk)?;
            if let Some(saved) = saved {
                let volume = state.storage.get_mut(&id.node, &volid)?;
                (volume.data, volume.content_id) = (saved.data.clone(), saved.content_id);
            }
            Ok(volid)
        };
        let volid = volumes.make(storage, make).await?;
        config.set(key, task.cluster.with(|state| Drive::holding(&drive, state, &id.node, &volid))?.to_string());
    }
    let state = &mut *task.cluster.state();
    match (id.kind, call.params.flag("unique")) {
        (GuestKind::Qemu, true) => qemu::clone::renew_identity(state, &mut config)?,
        (GuestKind::Qemu, false) => config.current.get_mut("vmgenid").into_iter().for_each(|id| *id = random_uuid()),
        (GuestKind::Lxc, true) => lxc::clone::renew_macs(state, &mut config)?,
        (GuestKind::Lxc, false) => {}
    }
    config.raw.retain(|_| call.caller.is_root());
    config.current.extend(config_keys(call, id.kind));
    id.save(state, config)
}

fn check_rights(state: &State, call: &Call, id: &Id, config: &Config) -> Result<()> {
    indexed(&config.current, "net").into_iter().try_for_each(|(_, nic)| check_bridge_use(state, call, nic))?;
    if id.kind == GuestKind::Qemu || call.caller.is_root() {
        return Ok(());
    }
    if let Some((key, _)) = drives(&config.current).find(|(_, mount)| mount.storage().is_none()) {
        fail!("restoring '{key}' to bind mount is only possible for root");
    }
    let is_privileged = !config.flag("unprivileged") && state.version >= Version::V9;
    if is_privileged { state.access.check(&call.caller, "/", &["Sys.Modify"]) } else { Ok(()) }
}
