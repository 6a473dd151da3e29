//! Moving a guest to another node. The task says only that it failed; the cause is in its log.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::power::{boot, shut_down};
use crate::api::Call;
use crate::guest::checks::check_bridge_exists;
use crate::guest::config::{family, indexed, is_on, main_option, option};
use crate::guest::drive::{Drive, drives};
use crate::guest::rights::{check_guest, check_root_options, check_space};
use crate::guest::volumes::{NewVolumes, copy_format};
use crate::guest::{Config, GuestKind, Id};
use crate::ha::requests::{Request, is_managed};
use crate::storage::{NewDisk, StorageKind, split_volid};
use crate::task::{self, Task};
use crate::{ApiError, Result, State, fail};

pub fn migrate(state: &mut State, call: &Call, id: Id) -> Result<String> {
    check_request(state, call, &id)?;
    if is_managed(state, id.vmid) {
        // The manager is told only the node, and so the storage map is lost.
        return Ok(Request::Migrate { node: call.params.text("target").to_owned() }.spawn(state, call, id));
    }
    Ok(spawn(state, call, id))
}

/// The migration that the HA manager makes.
pub fn migrate_directly(state: &mut State, call: &Call, id: Id) -> Result<String> {
    check_request(state, call, &id)?;
    Ok(spawn(state, call, id))
}

fn check_request(state: &State, call: &Call, id: &Id) -> Result<()> {
    let target = call.params.text("target");
    if target == id.node {
        return Err(ApiError::param("target", "target is local node."));
    }
    state.nodes.check_quorum()?;
    state.nodes.get(target)?;
    check_root_options(call, &["force", "migration_type", "migration_network"])?;
    let config = id.load_unless_locked(state, id.kind == GuestKind::Lxc)?;
    if id.is_running(state) && !call.params.flag("online") && !call.params.flag("restart") {
        fail!(
            "can't migrate running {}",
            id.kind.pick("VM without --online", "container without --online or --restart")
        );
    }
    for storage in storage_map(call).into_values() {
        check_guest(state, call, &["VM.Config.Disk"])?;
        check_space(state, call, storage)?;
        if !state.storage.usable(target, storage)?.allows(id.kind.content()) {
            fail!("storage '{storage}' does not support {}", id.kind.pick("vm images", "CT rootdirs"));
        }
    }
    if id.kind == GuestKind::Qemu && storage_map(call).is_empty() {
        for (_, drive) in drives(&config.current) {
            drive.storage().map(|storage| state.storage.usable(target, storage)).transpose()?;
        }
    }
    Ok(())
}

/// Target storages by source storage. The one under the empty name takes all that are not named.
fn storage_map(call: &Call) -> BTreeMap<&str, &str> {
    let entries = ["targetstorage", "target-storage"].into_iter().flat_map(|name| call.params.list(name));
    entries.filter(|entry| *entry != "1").map(|entry| entry.split_once(':').unwrap_or(("", entry))).collect()
}

fn target_storage<'a>(call: &'a Call, volid: &'a str) -> Result<&'a str> {
    let (map, own) = (storage_map(call), split_volid(volid)?.0);
    Ok(map.get(own).or(map.get("")).copied().unwrap_or(own))
}

fn spawn(state: &mut State, call: &Call, id: Id) -> String {
    let own_call = call.clone();
    task::spawn(state, call, id.kind.pick("qmigrate", "vzmigrate"), id.vmid, |task| async move {
        let lock = id.lock(&task.cluster).await?;
        let was_running = task.cluster.with(|state| -> Result<_> {
            id.load_unlocked(state)?;
            id.edit(state, |config| config.set("lock", "migrate"))?;
            Ok(id.is_running(state))
        })?;
        drop(lock);
        let moved = Id { node: own_call.params.text("target").to_owned(), ..id.clone() };
        task.log(format!("starting migration of {id} to node '{}'", moved.node));
        if let Err(error) = transfer(&task, &own_call, &id, &moved).await {
            task.log(format!("ERROR: migration aborted (duration 00:00:00): {error}"));
            task.cluster.with(|state| id.remove_lock(state))?;
            fail!("migration aborted");
        }
        if id.kind == GuestKind::Lxc
            && was_running
            && let Err(error) = boot(&task, &own_call, &moved).await
        {
            task.log(format!("ERROR: {error}"));
            fail!("migration problems");
        }
        task.log("migration finished successfully (duration 00:00:00)");
        Ok(())
    })
}

/// Each volume or path that the target node does not see, with the keys that name it.
fn local_drives(state: &State, config: &Config) -> BTreeMap<String, (String, Drive)> {
    let all = config.snapshots.values().chain([&config.pending, &config.current]).flat_map(drives);
    let is_local = |drive: &Drive| {
        drive.volume != "none"
            && !drive.is_shared(state)
            && !is_on(drive.get("shared").filter(|_| drive.storage().is_none()))
    };
    let local = all.filter(|(_, drive)| is_local(drive) && drive.requested_size().is_none());
    local.map(|(key, drive)| (drive.volume.clone(), (key.to_owned(), drive))).collect()
}

/// Devices of the node that the guest uses directly.
fn local_devices(config: &Config, is_running: bool) -> Vec<&str> {
    let is_local = |key: &str, value: &str| match family(key) {
        "usb" | "hostpci" => main_option(value, "host").is_some_and(|host| !host.eq_ignore_ascii_case("spice")),
        "serial" => value != "socket",
        "parallel" | "ivshmem" => true,
        _ if key == "amd-sev" => is_running,
        _ => false,
    };
    config.current.iter().filter(|(key, value)| is_local(key, value)).map(|(key, _)| key.as_str()).collect()
}

fn check_mapped_devices(state: &State, id: &Id, target: &str) -> Result<()> {
    let (mut missing, mut blocking) = (Vec::new(), Vec::new());
    for (key, value) in &id.get(state)?.config.current {
        let (kind, name) = match family(key) {
            "hostpci" => ("pci", option(value, "mapping")),
            "usb" => ("usb", option(value, "mapping")),
            "virtiofs" => ("dir", main_option(value, "dirid")),
            _ => continue,
        };
        let Some(name) = name else { continue };
        let mapping = state.datacenter.mappings.get(kind).and_then(|file| file.get(name));
        let entries = mapping.and_then(|mapping| mapping.get("map")?.as_array()).into_iter().flatten();
        if !entries.filter_map(Value::as_str).any(|entry| option(entry, "node") == Some(target)) {
            missing.push(key.as_str());
        }
        let flag = mapping.and_then(|mapping| mapping.get("live-migration-capable")).map(Value::to_string);
        if !is_on(flag.as_deref().map(|flag| flag.trim_matches('"'))) {
            blocking.push(format!("{key}:{name}"));
        }
    }
    if !missing.is_empty() {
        fail!("can't migrate to '{target}': missing mapped devices {}", missing.join(", "));
    }
    if id.is_running(state) && blocking.iter().any(|device| device.starts_with("virtiofs")) {
        fail!("can't migrate VM which uses local devices: virtiofs");
    }
    if id.is_running(state) && !blocking.is_empty() {
        fail!("can't live migrate running VM which uses following mapped devices: {}", blocking.join(", "));
    }
    Ok(())
}

fn check_drive(state: &State, call: &Call, id: &Id, key: &str, drive: &Drive) -> Result<()> {
    let Some(storage) = drive.storage() else {
        fail!("{}", if drive.is_cdrom() { "can't migrate local cdrom drive" } else { "local file/device" });
    };
    if drive.is_removable() {
        fail!("local cdrom image");
    }
    let (volid, target) = (&drive.volume, target_storage(call, &drive.volume)?);
    if !state.storage.usable(call.params.text("target"), target)?.allows(id.kind.content()) {
        fail!("{volid}: content type '{}' is not available on storage '{target}'", id.kind.content());
    }
    let volume = state.storage.get(&id.node, volid)?;
    if volume.owner != Some(id.vmid) {
        let owner = volume.owner.unwrap_or_default();
        fail!("owned by other {}{owner})", id.kind.pick("VM (owner = VM ", "guest (owner = "));
    }
    let is_live = id.kind == GuestKind::Qemu && id.is_running(state);
    let mut in_snapshots = id.get(state)?.config.snapshots.values().flat_map(drives);
    if !drive.is_cdrom() && in_snapshots.any(|(key, other)| key != "vmstate" && other.volume == *volid) {
        if is_live {
            fail!("online storage migration not possible if non-replicated snapshot exists");
        }
        if state.storage.config(storage)?.kind != StorageKind::ZfsPool && volume.format != "qcow2" {
            fail!("non-migratable snapshot exists");
        }
    }
    if state.storage.is_base_in_use(&id.node, volid) {
        fail!("referenced by linked clone(s)");
    }
    if let Some(base) = state.storage.parse(volid)?.base {
        fail!("can't migrate '{volid}' as it's a clone of '{base}'");
    }
    let is_mirrored = is_live && !drive.is_cdrom() && !matches!(family(key), "unused" | "tpmstate" | "vmstate");
    if is_mirrored && !call.params.flag("with-local-disks") {
        fail!("can't live migrate attached local disks without with-local-disks option");
    }
    if !is_mirrored && !can_stream(state, id, volid, target)? {
        let [from, to] =
            [storage, target].map(|storage| state.storage.config(storage).map(|config| config.kind.name()));
        fail!("cannot migrate from storage type '{}' to '{}'", from?, to?);
    }
    Ok(())
}

/// A volume at rest travels as a stream that both storages must know. ZFS knows only its own.
fn can_stream(state: &State, id: &Id, volid: &str, target: &str) -> Result<bool> {
    let (from, to) = (state.storage.config(split_volid(volid)?.0)?.kind, state.storage.config(target)?.kind);
    let keeps_format = copy_format(state, id, volid, target, None)? == state.storage.parse(volid)?.format;
    Ok((from == StorageKind::ZfsPool) == (to == StorageKind::ZfsPool) && keeps_format)
}

fn check_guest_can_leave(state: &State, call: &Call, id: &Id) -> Result<()> {
    let (config, target) = (&id.get(state)?.config, call.params.text("target"));
    if !state.nodes.get(target)?.online {
        fail!("Can't connect to destination address using public key");
    }
    let devices = local_devices(config, id.is_running(state));
    if !devices.is_empty() && (id.is_running(state) || !call.params.flag("force")) {
        fail!("can't migrate VM which uses local devices: {}", devices.join(", "));
    }
    check_mapped_devices(state, id, target)?;
    match id.kind {
        _ if !id.is_running(state) => Ok(()),
        GuestKind::Lxc if call.params.flag("online") => fail!("lxc live migration is currently not implemented"),
        GuestKind::Lxc => Ok(()),
        GuestKind::Qemu => {
            indexed(&config.current, "net").into_iter().try_for_each(|(_, nic)| check_bridge_exists(state, target, nic))
        }
    }
}

async fn transfer(task: &Task, call: &Call, id: &Id, moved: &Id) -> Result<()> {
    let local = task.cluster.with(|state| -> Result<_> {
        check_guest_can_leave(state, call, id)?;
        Ok(local_drives(state, &id.get(state)?.config))
    })?;
    let mut is_blocked = false;
    for (volid, (key, drive)) in &local {
        if let Err(error) = task.cluster.with(|state| check_drive(state, call, id, key, drive)) {
            task.log(format!("can't migrate local {} '{volid}': {error}", id.kind.pick("disk", "volume")));
            is_blocked = true;
        }
    }
    if is_blocked {
        fail!("Problem found while scanning volumes - can't migrate {} - check log", id.kind.label());
    }
    if id.kind == GuestKind::Lxc {
        shut_down(task, id, Some(call.params.number("timeout").unwrap_or(180)), true).await?;
    }
    task.work().await?;
    let mut volumes = NewVolumes::new(&task.cluster, moved);
    let outcome = async {
        let mut renamed = BTreeMap::new();
        for volid in local.keys() {
            let storage = target_storage(call, volid)?;
            renamed.insert(volid, volumes.make(storage, |state| send(state, id, volid, moved, storage)).await?);
        }
        task.cluster.with(|state| hand_over(state, id, moved, &renamed))
    };
    let outcome = outcome.await;
    volumes.keep_if_ok(outcome)
}

/// Copies a volume to the target node. It keeps its name if that is free, unless it is mirrored while in use.
fn send(state: &mut State, id: &Id, volid: &str, moved: &Id, storage: &str) -> Result<String> {
    let (source, format) = (state.storage.parse(volid)?, copy_format(state, id, volid, storage, None)?);
    let stem = source.leaf.rsplit('/').next().unwrap_or_default().trim_end_matches(&format!(".{}", source.format));
    let stem = stem.replacen("basevol-", "subvol-", 1).replacen("base-", "vm-", 1);
    let name = if state.storage.config(storage)?.kind.holds_files() { format!("{stem}.{format}") } else { stem };
    let disk = NewDisk { storage, owner: id.vmid, format: Some(&format), ..NewDisk::default() };
    let named =
        NewDisk { name: Some(name.as_str()).filter(|name| !(id.is_running(state) && name.contains("-disk-"))), ..disk };
    let copy = state.storage.copy(&id.node, volid, &moved.node, named);
    let copy = copy.or_else(|_| state.storage.copy(&id.node, volid, &moved.node, disk))?;
    state.storage.get_mut(&moved.node, &copy)?.disk_id = state.storage.get(&id.node, volid)?.disk_id;
    if source.is_base { state.storage.make_base(&moved.node, &copy) } else { Ok(copy) }
}

fn hand_over(state: &mut State, id: &Id, moved: &Id, renamed: &BTreeMap<&String, String>) -> Result<()> {
    id.edit(state, |config| {
        config.current.remove("lock");
        for section in [&mut config.current, &mut config.pending].into_iter().chain(config.snapshots.values_mut()) {
            for (key, drive) in drives(&section.clone()) {
                if let Some(volume) = renamed.get(&drive.volume).cloned() {
                    section.insert(key.to_owned(), Drive { volume, ..drive }.to_string());
                }
            }
        }
    })?;
    let guest = id.get_mut(state)?;
    guest.id = moved.clone();
    guest.counters.migrations += 1;
    for volid in renamed.keys() {
        // The guest has moved, whether or not its old disks can be freed.
        state.storage.free(&id.node, volid).ok();
    }
    Ok(())
}

pub fn preconditions(state: &mut State, _: &Call, id: Id) -> Result<Value> {
    let config = id.load_unlocked(state)?;
    let (mut allowed, mut refused) = (Vec::new(), json!({}));
    for node in state.nodes.members.iter().map(|node| &node.name).filter(|node| **node != id.node) {
        let storages = drives(&config.current).filter_map(|(_, drive)| drive.storage().map(str::to_owned));
        let missing: Vec<_> = storages.filter(|storage| state.storage.usable(node, storage).is_err()).collect();
        if missing.is_empty() {
            allowed.push(node);
        } else {
            refused[node] = json!({ "unavailable_storages": missing });
        }
    }
    let running = u8::from(id.is_running(state));
    if id.kind == GuestKind::Lxc {
        return Ok(json!({ "running": running, "allowed-nodes": allowed, "not-allowed-nodes": refused }));
    }
    let describe = |(key, drive): (String, Drive)| {
        let (cdrom, is_unused) = (u8::from(drive.is_cdrom()), u8::from(family(&key) == "unused"));
        json!({ "volid": drive.volume, "drivename": key, "size": drive.size(), "cdrom": cdrom, "is_unused": is_unused })
    };
    Ok(json!({
        "running": running,
        "allowed_nodes": allowed,
        "not_allowed_nodes": refused,
        "local_disks": Vec::from_iter(local_drives(state, &config).into_values().map(describe)),
        "local_resources": local_devices(&config, running == 1),
        "mapped-resources": [],
        "mapped-resource-info": {},
    }))
}
