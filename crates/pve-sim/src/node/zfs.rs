//! A node's spare disks, and the ZFS pools made of them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, Kind, Param, TEXT, formats, int, int_from, matches, one_of, opt, parse_props, props, req};
use crate::storage::{self, StorageConfig, StorageKind};
use crate::{Result, State, fail, task};

pub(super) const LOCK: &str = "/run/lock/pve-diskmanage.lck";
const DRAID: Kind = props(&[req("data", int_from(1)), req("spares", int_from(0))]);
const NAME: &[Param] = &[req("name", formats::STORAGE_ID)];
const CREATE: &[Param] = &[
    req("devices", TEXT),
    req("raidlevel", one_of(&["single", "mirror", "raid10", "raidz", "raidz2", "raidz3", "draid", "draid2", "draid3"])),
    opt("add_storage", BOOL),
    opt("ashift", int(9, 16)),
    opt("compression", one_of(&["on", "off", "gzip", "lz4", "lzjb", "zle", "zstd"])),
    opt("draid-config", DRAID),
];

/// The disks are `/dev/sda` to `/dev/sdz`; the first holds `rpool`.
pub struct Disks {
    pools: BTreeMap<String, Vec<String>>,
    /// Those that carry a pool's label, which outlives the pool unless it is wiped.
    pub(super) used: BTreeSet<String>,
    /// The kind and the disk of each volume group and file system.
    pub(super) volumes: BTreeMap<String, (StorageKind, String)>,
}

impl Default for Disks {
    fn default() -> Self {
        let system = "/dev/sda".to_owned();
        Self {
            pools: [("rpool".to_owned(), vec![system.clone()])].into(),
            used: [system].into(),
            volumes: BTreeMap::new(),
        }
    }
}

impl Disks {
    pub fn has_pool(&self, name: &str) -> bool {
        self.pools.contains_key(name)
    }

    pub(super) fn check_unused(&self, devices: &[impl AsRef<str>]) -> Result<()> {
        devices.iter().map(AsRef::as_ref).try_for_each(|device| match device {
            _ if !device.starts_with("/dev/") => fail!("got unusual device path '{device}'"),
            _ if !matches("/dev/sd[a-z]", device) => fail!("not a valid block device"),
            _ if self.used.contains(device) => fail!("device '{device}' is already in use"),
            _ => Ok(()),
        })
    }
}

pub fn routes(router: &mut Router) {
    let (audit, modify) = (Perm::All("/", &["Sys.Audit"]), Perm::All("/", &["Sys.Modify"]));
    router.get("/nodes/{node}/disks/zfs", audit).run(|state, call| {
        let describe = |(name, devices): (&String, &Vec<String>)| {
            let size = (devices.len() as u64) << 40;
            json!({"name": name, "health": "ONLINE", "size": size, "free": size, "alloc": 0, "frag": 0, "dedup": 1})
        };
        Ok(state.nodes.get(&call.node)?.host.disks.pools.iter().map(describe).collect::<Value>())
    });
    router.get("/nodes/{node}/disks/zfs/{name}", audit).params(NAME).run(read);
    router.post("/nodes/{node}/disks/zfs", modify).params(NAME).params(CREATE).run(create);
    let cleanup = [opt("cleanup-config", BOOL), opt("cleanup-disks", BOOL)];
    router.delete("/nodes/{node}/disks/zfs/{name}", modify).params(NAME).params(&cleanup).run(destroy);
}

fn read(state: &mut State, call: &Call) -> Result<Value> {
    let name = call.params.text("name");
    let Some(devices) = state.nodes.get(&call.node)?.host.disks.pools.get(name) else {
        fail!("command '/sbin/zpool status -P {name}' failed: exit code 1")
    };
    let leaves: Value = devices.iter().map(|device| json!({"name": device, "state": "ONLINE", "leaf": 1})).collect();
    let tree = json!([{"name": name, "state": "ONLINE", "leaf": 0, "children": leaves}]);
    Ok(json!({"name": name, "state": "ONLINE", "errors": "No known data errors", "leaf": 0, "children": tree}))
}

fn check_layout(call: &Call, count: usize) -> Result<()> {
    let level = call.params.text("raidlevel");
    let least = match level {
        "single" => 1,
        "mirror" => 2,
        "raidz" | "draid" => 3,
        "raidz3" | "draid3" => 5,
        _ => 4,
    };
    let draid = parse_props(DRAID, call.params.text("draid-config"), call.cluster.version).unwrap_or_default();
    let for_draid =
        draid.values().filter_map(|text| text.parse().ok()).fold(least, usize::saturating_add).saturating_sub(2);
    match level {
        _ if !draid.is_empty() && !level.starts_with("draid") => fail!("draid-config set without using dRAID level"),
        "raid10" if count % 2 == 1 => fail!("raid10 needs an even number of disks"),
        "single" if count > 1 => fail!("please give only one disk for single disk mode"),
        _ if count < least => fail!("{level} needs at least {least} disks"),
        _ if count < for_draid => fail!("At least {for_draid} disks needed for current dRAID config"),
        _ => Ok(()),
    }
}

/// The storage that offers the pool on this node too.
fn storage_for(state: &State, node: &str, name: &str) -> Result<StorageConfig> {
    let mut config = match state.storage.configs.get(name) {
        Some(old) if old.is_on(node) => fail!("Storage ID '{name}' already exists on node {node}"),
        Some(old) if old.kind != StorageKind::ZfsPool || old.option("pool") != name => {
            fail!("Option 'pool' ({name}) does not match existing storage configuration '{}'", old.option("pool"))
        }
        Some(old) => old.clone(),
        None => StorageConfig::new(name, StorageKind::ZfsPool),
    };
    config.options.extend([("pool".to_owned(), name.to_owned()), ("mountpoint".to_owned(), format!("/{name}"))]);
    config.nodes.insert(node.to_owned());
    Ok(config)
}

fn create(state: &mut State, call: &Call) -> Result<String> {
    let (name, adds_storage) = (call.params.text("name").to_owned(), call.params.flag("add_storage"));
    let devices: Vec<String> = call.params.list("devices").into_iter().map(str::to_owned).collect();
    let disks = &state.nodes.get(&call.node)?.host.disks;
    disks.check_unused(&devices)?;
    if adds_storage {
        state.access.check(&call.caller, "/storage", &["Datastore.Allocate"])?;
        storage_for(state, &call.node, &name)?;
    }
    if disks.has_pool(&name) {
        fail!("pool '{name}' already exists on node '{}'", call.node);
    }
    check_layout(call, devices.len())?;
    Ok(task::spawn(state, call, "zfscreate", name.clone(), move |task| async move {
        let _lock = task.cluster.lock_file(&task.node, LOCK).await?;
        task.work().await?;
        task.cluster.with(|state| {
            let disks = &mut state.nodes.get_mut(&task.node)?.host.disks;
            disks.check_unused(&devices)?;
            disks.used.extend(devices.clone());
            disks.pools.insert(name.clone(), devices);
            if adds_storage {
                let config = storage_for(state, &task.node, &name)?;
                state.storage.configs.insert(name, config);
            }
            Ok(())
        })
    }))
}

fn destroy(state: &mut State, call: &Call) -> Result<String> {
    let name = call.params.text("name").to_owned();
    let (removes_storages, wipes) = (call.params.flag("cleanup-config"), call.params.flag("cleanup-disks"));
    if removes_storages {
        state.access.check(&call.caller, "/storage", &["Datastore.Allocate"])?;
    }
    Ok(task::spawn(state, call, "zfsremove", name.clone(), move |task| async move {
        let _lock = task.cluster.lock_file(&task.node, LOCK).await?;
        task.work().await?;
        task.cluster.with(|state| {
            let disks = &mut state.nodes.get_mut(&task.node)?.host.disks;
            let devices = if name == "rpool" { None } else { disks.pools.remove(&name) };
            let Some(devices) = devices else { fail!("command 'zpool destroy {name}' failed: exit code 1") };
            disks.used.retain(|device| !(wipes && devices.contains(device)));
            if removes_storages {
                withdraw_storages(state, &task.node, |config| {
                    config.kind == StorageKind::ZfsPool && config.option("pool") == name
                });
            }
            Ok(())
        })
    }))
}

/// Takes the node out of each such storage, and removes those that no node is left in.
pub(super) fn withdraw_storages(state: &mut State, node: &str, is_on_it: impl Fn(&StorageConfig) -> bool) {
    let configs = state.storage.configs.values().cloned();
    let on_pool: Vec<_> = configs.filter(is_on_it).collect();
    for config in on_pool {
        let names = state.nodes.members.iter().map(|member| member.name.clone());
        let nodes: BTreeSet<_> = names.filter(|name| name != node && config.is_on(name)).collect();
        if nodes.is_empty() {
            storage::remove(state, &config.id);
        } else {
            state.storage.configs.insert(config.id.clone(), StorageConfig { nodes, ..config });
        }
    }
}
