//! Snapshots: copies of the configuration that pin the volumes they name.

use serde_json::{Value, json};

use super::power::{boot, power_off, start_unawaited};
use super::read::section_json;
use crate::api::{Call, Perm, Router};
use crate::cluster::now;
use crate::guest::config::{Section, family};
use crate::guest::drive::{Drive, can_snapshot, drives};
use crate::guest::rights::AUDIT;
use crate::guest::{Config, GuestKind, Id, on};
use crate::schema::{BOOL, Param, TEXT, formats, one_of, opt, req};
use crate::storage::StorageKind;
use crate::{Result, State, fail, qemu};

const NAME: Param = req("snapname", formats::CONFIG_ID).max_length(40);
const TAKE: Perm = Perm::All("/vms/{vmid}", &["VM.Snapshot"]);
const ROLL_BACK: Perm = Perm::Any("/vms/{vmid}", &["VM.Snapshot", "VM.Snapshot.Rollback"]);
const READ: Perm = Perm::Any("/vms/{vmid}", &["VM.Snapshot", "VM.Snapshot.Rollback", "VM.Audit"]);

pub fn routes(router: &mut Router, kind: GuestKind) {
    let (all, one) = (guest_path!(kind, "/snapshot"), guest_path!(kind, "/snapshot/{snapname}"));
    let (config, description) = (guest_path!(kind, "/snapshot/{snapname}/config"), opt("description", TEXT));
    router.get(all, AUDIT).run(on(kind, list));
    let memory = [opt("vmstate", BOOL)];
    router.post(all, TAKE).params(&[NAME, description]).params(kind.pick(&memory, &[])).run(on(kind, take));
    router.delete(one, TAKE).params(&[opt("force", BOOL)]).run(on(kind, delete));
    router.get(config, READ).run(on(kind, read));
    router.put(config, TAKE).params(&[description]).run(on(kind, describe));
    let feature = [req("feature", one_of(&["snapshot", "clone", "copy"])), opt("snapname", formats::CONFIG_ID)];
    router.get(guest_path!(kind, "/feature"), AUDIT).params(&feature).run(on(kind, has_feature));
    let rollback = guest_path!(kind, "/snapshot/{snapname}/rollback");
    router.post(rollback, ROLL_BACK).params(&[opt("start", BOOL)]).run(on(kind, roll_back));
}

fn has_feature(state: &mut State, call: &Call, id: Id) -> Result<Value> {
    let section = id.get(state)?.config.section(call.params.get("snapname"))?;
    let mut disks = drives(section).filter(|(key, drive)| family(key) != "unused" && !drive.is_cdrom());
    let has_it = disks.all(|(_, drive)| match call.params.text("feature") {
        "snapshot" => can_snapshot(state, &drive),
        "clone" => state.storage.can_link(&drive.volume),
        _ => drive.storage().is_some(),
    });
    Ok(json!({ "hasFeature": u8::from(has_it) }))
}

/// ZFS goes back only to the newest snapshot of a volume.
fn check_newest(state: &State, config: &Config, name: &str) -> Result<()> {
    let is_on_zfs = |drive: &Drive| {
        let storage = drive.storage().and_then(|storage| state.storage.config(storage).ok());
        !drive.is_cdrom() && storage.is_some_and(|storage| storage.kind == StorageKind::ZfsPool)
    };
    let children = config.snapshots.values().filter(|other| other.get("parent").is_some_and(|parent| parent == name));
    let later = Vec::from_iter(children.flat_map(drives).map(|(_, drive)| drive.volume));
    match drives(config.section(Some(name))?).find(|(_, drive)| is_on_zfs(drive) && later.contains(&drive.volume)) {
        Some((_, drive)) => fail!("can't rollback, '{name}' is not most recent snapshot on '{}'", drive.volume),
        None => Ok(()),
    }
}

fn list(state: &mut State, _: &Call, id: Id) -> Result<Vec<Value>> {
    let config = &id.get(state)?.config;
    let with_parent = |mut entry: Value, section: &Section| {
        if let Some(parent) = section.get("parent") {
            entry["parent"] = parent.as_str().into();
        }
        entry
    };
    let snapshots = config.snapshots.iter().map(|(name, section)| {
        let mut entry = json!({ "name": name,
        "snaptime": section.get("snaptime").and_then(|time| time.parse::<u64>().ok()),
        "description": section.get("description").map_or("", String::as_str),
        });
        if id.kind == GuestKind::Qemu {
            entry["vmstate"] = u8::from(section.contains_key("vmstate")).into();
        }
        with_parent(entry, section)
    });
    let running = u8::from(id.is_running(state));
    let current =
        json!({ "name": "current", "digest": config.digest(), "running": running, "description": "You are here!" });
    Ok(snapshots.chain([with_parent(current, &config.current)]).collect())
}

fn read(state: &mut State, call: &Call, id: Id) -> Result<Value> {
    Ok(section_json(id.kind, id.get(state)?.config.section(call.params.get("snapname"))?).into())
}

fn describe(state: &mut State, call: &Call, id: Id) -> Result<()> {
    let (mut config, name) = (id.load_unlocked(state)?, call.params.text("snapname"));
    let mut section = config.section(Some(name))?.clone();
    section.extend(call.params.get("description").map(|text| ("description".to_owned(), text.to_owned())));
    config.snapshots.insert(name.to_owned(), section);
    id.save(state, config)
}

/// Runs a task that works under a `lock` key, and then makes its change.
fn spawn(
    state: &mut State,
    call: &Call,
    (id, action, lock): (Id, &str, &'static str),
    change: fn(&mut State, &Call, &Id, &mut Config) -> Result<()>,
) -> String {
    let kind = id.kind.task(action);
    id.spawn_locked(state, call, &kind, move |task, call, id| async move {
        let mut config = task.cluster.with(|state| id.load_unlocked(state))?;
        task.cluster.with(|state| id.edit(state, |config| config.set("lock", lock)))?;
        let worked = task.work().await;
        task.cluster.with(|state| {
            id.remove_lock(state)?;
            worked?;
            change(state, &call, &id, &mut config)?;
            id.save(state, config.clone())
        })?;
        if lock != "rollback" {
            return Ok(());
        }
        if config.section(call.params.get("snapname"))?.contains_key("vmstate") {
            boot(&task, &call, &id).await?;
        } else if call.params.flag("start") {
            task.cluster.with(|state| start_unawaited(state, &call, id));
        }
        Ok(())
    })
}

fn take(state: &mut State, call: &Call, id: Id) -> Result<String> {
    let name = call.params.text("snapname");
    if name == "current" || name.eq_ignore_ascii_case("pending") {
        fail!("unable to use snapshot name '{name}' (reserved name)");
    }
    Ok(spawn(state, call, (id, "snapshot", "snapshot"), |state, call, id, config| {
        let name = call.params.text("snapname");
        if config.flag("template") {
            fail!("you can't take a snapshot if it's a template");
        }
        if config.snapshots.contains_key(name) {
            fail!("snapshot name '{name}' already used");
        }
        let mut section = config.current.clone();
        section.retain(|key, _| family(key) != "unused" && key != "description");
        if !drives(&section).all(|(_, drive)| drive.is_cdrom() || can_snapshot(state, &drive)) {
            fail!("snapshot feature is not available");
        }
        if call.params.flag("vmstate") && id.is_running(state) {
            section.insert("vmstate".to_owned(), qemu::running::power::save_memory(state, id, None, name)?);
        }
        section.insert("snaptime".to_owned(), now().to_string());
        section.extend(call.params.get("description").map(|text| ("description".to_owned(), text.to_owned())));
        config.snapshots.insert(name.to_owned(), section);
        config.set("parent", name);
        Ok(())
    }))
}

fn delete(state: &mut State, call: &Call, id: Id) -> Result<String> {
    Ok(spawn(state, call, (id, "delsnapshot", "snapshot-delete"), |state, call, id, config| {
        let name = call.params.text("snapname");
        let removed = config.section(Some(name))?.clone();
        config.snapshots.remove(name);
        for section in config.snapshots.values_mut().chain([&mut config.current]) {
            if section.get("parent").is_some_and(|parent| parent == name) {
                section.remove("parent");
                section.extend(removed.get("parent").map(|parent| ("parent".to_owned(), parent.clone())));
            }
        }
        removed.get("vmstate").map_or(Ok(()), |memory| state.storage.free(&id.node, memory))
    }))
}

fn roll_back(state: &mut State, call: &Call, id: Id) -> Result<String> {
    Ok(spawn(state, call, (id, "rollback", "rollback"), |state, call, id, config| {
        let name = call.params.text("snapname");
        check_newest(state, config, name)?;
        let mut restored = config.section(Some(name))?.clone();
        let stays = |key: &str| family(key) == "unused" || key == "description";
        restored.retain(|key, _| !stays(key) && key != "snaptime" && key != "vmstate");
        restored.extend(config.current.clone().into_iter().filter(|(key, _)| stays(key)));
        power_off(state, id, false);
        for (_, drive) in drives(&restored).filter(|(_, drive)| !drive.is_cdrom() && drive.size() > 0) {
            if let Ok(volume) = state.storage.get_mut(&id.node, &drive.volume) {
                volume.size = drive.size();
            }
        }
        let replaced = std::mem::replace(&mut config.current, restored);
        config.pending.clear();
        config.deletes.clear();
        for (_, drive) in drives(&replaced).filter(|(_, drive)| !drive.is_cdrom() && drive.is_owned_by(state, id.vmid))
        {
            config.add_unused(&drive.volume);
        }
        config.set("parent", name);
        Ok(())
    }))
}
