//! Volume groups, thin pools and file systems on a node's disks. A destroy takes all that they hold with it.

use serde_json::{Value, json};

use super::zfs::{LOCK, withdraw_storages};
use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, TEXT, formats, one_of, opt, req};
use crate::storage::{StorageConfig, StorageKind};
use crate::{Result, State, fail, task};

pub fn routes(router: &mut Router) {
    let (audit, modify) = (Perm::All("/", &["Sys.Audit"]), Perm::All("/", &["Sys.Modify"]));
    for (kind, tail) in [(StorageKind::Lvm, "lvm"), (StorageKind::LvmThin, "lvmthin"), (StorageKind::Dir, "directory")]
    {
        let all: &str = format!("/nodes/{{node}}/disks/{tail}").leak();
        let (one, name): (&str, _) = (format!("{all}/{{name}}").leak(), req("name", formats::STORAGE_ID));
        router.get(all, audit).run(move |state, call| list(state, &call.node, kind));
        let filesystem =
            Vec::from_iter((kind == StorageKind::Dir).then_some(opt("filesystem", one_of(&["ext4", "xfs"]))));
        let creation = router.post(all, modify).params(&[name, req("device", TEXT), opt("add_storage", BOOL)]);
        creation.params(&filesystem).run(move |state, call| create(state, call, kind));
        let group = Vec::from_iter((kind == StorageKind::LvmThin).then_some(req("volume-group", TEXT)));
        let removal =
            router.delete(one, modify).params(&[name, opt("cleanup-config", BOOL), opt("cleanup-disks", BOOL)]);
        removal.params(&group).run(move |state, call| destroy(state, call, kind));
    }
}

fn is_in(config: &StorageConfig, kind: StorageKind, name: &str) -> bool {
    if kind == StorageKind::Dir {
        config.option("path") == format!("/mnt/pve/{name}")
    } else {
        config.option("vgname") == name
    }
}

fn list(state: &State, node: &str, wanted: StorageKind) -> Result<Value> {
    let all = &state.nodes.get(node)?.host.disks.volumes;
    let own = all
        .iter()
        .filter(|(_, (kind, _))| *kind == wanted || (wanted, *kind) == (StorageKind::Lvm, StorageKind::LvmThin));
    let row = |(name, (kind, device)): (&String, &(StorageKind, String))| match wanted {
        StorageKind::Dir => {
            json!({"path": format!("/mnt/pve/{name}"), "device": format!("/dev/disk/by-uuid/{name}"), "type": "ext4"})
        }
        StorageKind::LvmThin => json!({"lv": name, "vg": name, "lv_size": 1u64 << 40, "used": 0}),
        _ => {
            let count = state.storage.count_in_group(node, name) + usize::from(*kind == StorageKind::LvmThin);
            json!({"name": name, "lvcount": count, "leaf": 0, "size": 1u64 << 40, "children": [{"name": device, "leaf": 1}]})
        }
    };
    let rows: Value = own.map(row).collect();
    Ok(if wanted == StorageKind::Lvm { json!({"leaf": 0, "children": rows}) } else { rows })
}

fn task_name(kind: StorageKind, verb: &str) -> String {
    format!("{}{verb}", kind.name())
}

fn create(state: &mut State, call: &Call, kind: StorageKind) -> Result<String> {
    let (name, device) = (call.params.text("name").to_owned(), call.params.text("device").to_owned());
    let (disks, adds_storage) = (&state.nodes.get(&call.node)?.host.disks, call.params.flag("add_storage"));
    disks.check_unused(&[&device])?;
    if disks.volumes.contains_key(&name) {
        fail!("volume group with name '{name}' already exists on node '{}'", call.node);
    }
    if adds_storage && state.storage.configs.get(&name).is_some_and(|old| old.is_on(&call.node)) {
        fail!("Storage ID '{name}' already exists on node {}", call.node);
    }
    Ok(task::spawn(state, call, &task_name(kind, "create"), name.clone(), move |task| async move {
        let _lock = task.cluster.lock_file(&task.node, LOCK).await?;
        task.work().await?;
        task.cluster.with(|state| {
            let disks = &mut state.nodes.get_mut(&task.node)?.host.disks;
            disks.check_unused(&[&device])?;
            disks.used.insert(device.clone());
            disks.volumes.insert(name.clone(), (kind, device));
            if adds_storage {
                let config =
                    state.storage.configs.entry(name.clone()).or_insert_with(|| StorageConfig::new(&name, kind));
                let pool = ["vgname", "thinpool"].map(|key| (key.to_owned(), name.clone()));
                config.options.extend(pool.into_iter().filter(|_| kind == StorageKind::LvmThin));
                config.nodes.insert(task.node.clone());
            }
            Ok(())
        })
    }))
}

fn destroy(state: &mut State, call: &Call, kind: StorageKind) -> Result<String> {
    let name = call.params.text("name").to_owned();
    let (removes_storages, wipes) = (call.params.flag("cleanup-config"), call.params.flag("cleanup-disks"));
    Ok(task::spawn(state, call, &task_name(kind, "remove"), name.clone(), move |task| async move {
        let _lock = task.cluster.lock_file(&task.node, LOCK).await?;
        task.work().await?;
        task.cluster.with(|state| {
            let disks = &mut state.nodes.get_mut(&task.node)?.host.disks;
            let Some((_, device)) = disks.volumes.remove(&name) else { fail!("no such volume group '{name}'") };
            if wipes {
                disks.used.remove(&device);
            } else if kind == StorageKind::LvmThin {
                disks.volumes.insert(name.clone(), (StorageKind::Lvm, device));
            }
            if wipes || kind != StorageKind::Dir {
                state.storage.erase(&task.node, |config| is_in(config, kind, &name));
            }
            if removes_storages {
                withdraw_storages(state, &task.node, |config| is_in(config, kind, &name));
            }
            Ok(())
        })
    }))
}
