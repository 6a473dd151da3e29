//! Adding, changing and removing storages.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::schema::{CHANGEABLE, FIXED};
use super::{StorageConfig, StorageKind};
use super::{Volume, VolumeName, split_volid};
use crate::api::{Call, Perm, Router};
use crate::schema::{Param, TEXT, formats, matches, one_of, req, split_list};
use crate::section::{self, EDIT, Section, locked, text, typed};
use crate::{ApiError, Result, State, fail};

const LOCK: &str = "file-storage_cfg";
/// How many each iSCSI target offers.
const LUNS: u8 = 2;
const SECRETS: [&str; 3] = ["password", "encryption-key", "keyring"];
const TYPES: &[&str] = &[
    "btrfs",
    "cephfs",
    "cifs",
    "dir",
    "esxi",
    "iscsi",
    "iscsidirect",
    "lvm",
    "lvmthin",
    "nfs",
    "pbs",
    "rbd",
    "zfs",
    "zfspool",
];
const IDENTITY: &[Param] = &[req("storage", formats::STORAGE_ID), req("type", one_of(TYPES))];

pub fn routes(router: &mut Router) {
    let allocate = Perm::All("/storage", &["Datastore.Allocate"]);
    let create = locked(LOCK, "create storage failed: ", create);
    router.post("/storage", allocate).params(IDENTITY).params(FIXED).params(CHANGEABLE).run_async(create);
    let update = locked(LOCK, "update storage failed: ", update);
    router.put("/storage/{storage}", allocate).params(EDIT).params(CHANGEABLE).run_async(update);
    router.delete("/storage/{storage}", allocate).run_async(locked(LOCK, "delete storage failed: ", |state, call| {
        let id = state.storage.config(call.params.text("storage"))?.id.clone();
        remove(state, &id);
        Ok(())
    }));
}

impl StorageConfig {
    /// Its section of `storage.cfg`.
    pub(super) fn section(&self) -> Section {
        let kind_of = |key: &str| CHANGEABLE.iter().find(|param| param.name == key).map_or(TEXT, |param| param.kind);
        let join = |items: &BTreeSet<String>| Vec::from_iter(items.iter().cloned()).join(",");
        let fields = [
            ("type", Some(json!(self.type_name()))),
            ("content", Some(json!(if self.content.is_empty() { "none".to_owned() } else { join(&self.content) }))),
            ("shared", self.shared.then_some(json!(1))),
            ("disable", self.disabled.then_some(json!(1))),
            ("nodes", (!self.nodes.is_empty()).then(|| json!(join(&self.nodes)))),
        ];
        let options = self.options.iter().map(|(key, value)| (key.clone(), typed(kind_of(key), value)));
        options.chain(fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)))).collect()
    }

    fn defined_by(self, mut section: Section) -> Result<Self> {
        let blank = Self::new(&self.id, self.kind);
        let plugin = self.plugin();
        let named = section
            .get("content")
            .and_then(Value::as_str)
            .unwrap_or(plugin.map_or(self.kind.default_content(), |plugin| plugin.content.1));
        let can_hold = |name: &str| {
            plugin.map_or(blank.allows(name), |plugin| name != "none" && section::has(plugin.content.0, name))
        };
        // Content that the type can't hold is dropped with no more than a warning in the journal.
        let content: BTreeSet<_> = split_list(named).filter(|name| can_hold(name)).map(str::to_owned).collect();
        let may_be_empty = matches!(self.kind, StorageKind::Dir | StorageKind::Pbs) || self.has_luns();
        if may_be_empty && !content.is_empty() && split_list(named).any(|name| name == "none") {
            fail!("unable to combine 'none' with other content types");
        }
        if content.is_empty() && !may_be_empty {
            fail!("storage does not support content type 'none'");
        }
        let nodes = split_list(text(&section, "nodes")).filter(|_| self.id != "local").map(str::to_owned).collect();
        let is_on = |key: &str| section.get(key).is_some_and(|flag| flag == 1);
        let (shared, disabled) =
            (plugin.map_or(blank.shared, |plugin| plugin.is_shared) || is_on("shared"), is_on("disable"));
        section.retain(|key, value| match key.as_str() {
            "shared" => value == 0,
            "type" => plugin.is_some(),
            key => !["content", "nodes", "disable"].contains(&key),
        });
        let plain = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let options = section.into_iter().map(|(key, value)| (key, plain(value))).collect();
        Ok(Self { content, nodes, shared, disabled, options, ..self })
    }
}

fn create(state: &mut State, call: &Call) -> Result<Value> {
    let (id, name) = (call.params.text("storage"), call.params.text("type"));
    let unknown = |_| ApiError::failed(format!("the simulator has no storages of type '{name}'"));
    let plugin = super::plugins::named(name);
    let kind = plugin.map_or_else(|| serde_json::from_value(name.into()).map_err(unknown), |plugin| Ok(plugin.like))?;
    let mut blank = StorageConfig::new(id, kind);
    blank.options.extend(plugin.map(|_| ("type".to_owned(), name.to_owned())));
    if state.storage.configs.contains_key(id) {
        fail!("storage ID '{id}' already defined");
    }
    let mut values = section::values(&call.params, &[FIXED, CHANGEABLE].concat());
    match name {
        "zfs" => drop(values.entry("zfs-base-path").or_insert("/dev/zvol".into())),
        _ => complete(id, kind, &mut values)?,
    }
    let (keys, secrets) = (blank.section_type(), take_secrets(&blank, &mut values)?);
    let config = blank.defined_by(keys.create(values)?)?;
    if !config.disabled && config.is_on(&call.node) {
        activate(state, &call.node, &config)?;
    }
    if config.has_luns() {
        let luns = (0..LUNS).map(|lun| format!("{id}:0.0.{lun}.scsi-36001405000000000000000000000000{lun}"));
        let volume = |volid: String| {
            Ok((volid.clone(), Volume::new(&volid, VolumeName::of_lun(split_volid(&volid)?.1)?, 16 << 30)))
        };
        state.storage.volumes.entry((id.to_owned(), None)).or_insert(luns.map(volume).collect::<Result<_>>()?);
    }
    Ok(save(state, config, secrets))
}

/// Fills in the paths that Proxmox works out itself.
fn complete(id: &str, kind: StorageKind, values: &mut Section) -> Result<()> {
    let (path, pool) = (text(values, "path").to_owned(), text(values, "pool").to_owned());
    match kind {
        StorageKind::Nfs | StorageKind::Cifs => drop(values.entry("path").or_insert(format!("/mnt/pve/{id}").into())),
        StorageKind::ZfsPool => drop(values.entry("mountpoint").or_insert(format!("/{pool}").into())),
        StorageKind::Dir if !path.is_empty() => {
            if !matches("/[-/a-zA-Z0-9_.@]+", &path) {
                fail!("illegal path for directory storage: {path}");
            }
            let steps = path.split('/').filter(|step| !matches!(*step, "" | "."));
            values.insert("path".to_owned(), steps.map(|step| format!("/{step}")).collect::<String>().into());
        }
        _ => {}
    }
    Ok(())
}

fn activate(state: &State, node: &str, config: &StorageConfig) -> Result<()> {
    let pool = config.option("pool").split('/').next().unwrap_or_default();
    if config.type_name() == "zfspool" && !state.nodes.get(node)?.host.disks.has_pool(pool) {
        fail!("could not activate storage '{}', zfs error: cannot import '{pool}': no such pool available", config.id);
    }
    Ok(())
}

/// Takes out what is kept in files of its own. An encryption key leaves its fingerprint behind.
fn take_secrets(config: &StorageConfig, values: &mut Section) -> Result<Section> {
    let own = SECRETS.into_iter().filter(|key| config.section_type().allows(key));
    let mut secrets: Section = own.filter_map(|key| values.remove_entry(key)).collect();
    if let Some(key) = secrets.get_mut("encryption-key") {
        if key == "autogen" {
            *key = new_encryption_key().to_string().into();
        }
        let parsed: Value = key.as_str().and_then(|text| text.parse().ok()).unwrap_or_default();
        if parsed.get("data").is_none() {
            fail!("Value does not seems like a valid, JSON formatted encryption key!");
        }
        values.insert("encryption-key".to_owned(), parsed["fingerprint"].as_str().unwrap_or("1").into());
    }
    Ok(secrets)
}

fn new_encryption_key() -> Value {
    let random = || std::iter::repeat_with(|| fastrand::u8(..)).take(32);
    let fingerprint = random().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":");
    let now = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    let data = BASE64_STANDARD.encode(random().collect::<Vec<_>>());
    json!({"kdf": null, "created": now, "modified": now, "data": data, "fingerprint": fingerprint})
}

fn save(state: &mut State, config: StorageConfig, secrets: Section) -> Value {
    let mut reply = json!({"storage": config.id, "type": config.type_name()});
    if config.kind == StorageKind::Pbs {
        reply["config"] = secrets.get("encryption-key").map_or(json!({}), |key| json!({"encryption-key": key}));
    }
    let named = secrets.into_iter().map(|(key, secret)| (format!("storage/{}/{key}", config.id), secret));
    state.datacenter.secrets.extend(named);
    state.storage.configs.insert(config.id.clone(), config);
    crate::stored::reread(state.storage.configs.values_mut().flat_map(|config| config.options.values_mut()));
    reply
}

fn update(state: &mut State, call: &Call) -> Result<Value> {
    section::check_digest(call, &section::digest(&state.storage.configs))?;
    let old = state.storage.config(call.params.text("storage"))?.clone();
    let (mut values, delete) = (section::values(&call.params, CHANGEABLE), call.params.list("delete"));
    let secrets = take_secrets(&old, &mut values)?;
    let section = old.section_type().update(&old.section(), values, &delete)?;
    let config = old.defined_by(section)?;
    for key in delete {
        state.datacenter.secrets.remove(&format!("storage/{}/{key}", config.id));
    }
    Ok(save(state, config, secrets))
}

/// Removes a definition, with its secrets, grants and place in pools. Its volumes stay where they are.
pub fn remove(state: &mut State, id: &str) {
    state.storage.configs.remove(id);
    state.datacenter.secrets.retain(|name, _| !name.starts_with(&format!("storage/{id}/")));
    state.access.acl.retain(|entry| entry.path != format!("/storage/{id}"));
    for pool in state.access.pools.values_mut() {
        pool.storages.remove(id);
    }
    if id == "local" {
        let mut local = StorageConfig::new(id, StorageKind::Dir);
        local.content.remove("import");
        local.options.insert("prune-backups".to_owned(), "keep-all=1".to_owned());
        state.storage.configs.insert(id.to_owned(), local);
    }
}
