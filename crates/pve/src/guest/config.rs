//! Reading and writing a guest's config.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use super::GuestKind;
use crate::{Deadline, Error, Guest, Method, Params, Result, TaskEnd, ToParam, path};

/// The fingerprint of a config. A write that carries it is refused if the config has changed since.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest(String);

impl ToParam for Digest {
    fn to_param(&self) -> String {
        self.0.clone()
    }
}

/// A guest's config with every key that Proxmox sent. Pending values show as if they were in force.
#[derive(Clone)]
pub struct GuestConfig(pub(super) Value);

impl GuestConfig {
    /// What guards a write that rests on this read.
    pub fn digest(&self) -> Option<Digest> {
        self.0["digest"].as_str().map(|text| Digest(text.to_owned()))
    }

    /// What holds the guest, such as `backup`.
    pub fn lock(&self) -> Option<&str> {
        self.0["lock"].as_str()
    }

    /// The guest's notes.
    pub fn description(&self) -> Option<&str> {
        self.0["description"].as_str()
    }

    /// All keys, as a JSON object.
    pub fn as_json(&self) -> &Value {
        &self.0
    }
}

/// Changes to a config, in Proxmox's own keys. One patch cannot both delete and set a key.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ConfigPatch {
    /// The new text of each key.
    pub set: BTreeMap<String, String>,
    /// The keys to remove.
    pub delete: Vec<String>,
    /// Whether it allocates or plugs in a device, and so may outlast a request.
    pub is_slow: bool,
}

impl ConfigPatch {
    /// The keys that it sets or deletes.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.set.keys().chain(&self.delete)
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.keys().next().is_none()
    }
}

/// Shows keys only: values can be passwords.
impl fmt::Debug for ConfigPatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConfigPatch")
            .field("set", &self.set.keys())
            .field("delete", &self.delete)
            .finish_non_exhaustive()
    }
}

impl Guest {
    /// Reads the config.
    pub async fn read_config(&self) -> Result<GuestConfig> {
        match self.client.get(self.path("config"), ()).await? {
            config @ Value::Object(_) => Ok(GuestConfig(config)),
            _ => Err(Error::Invalid("Proxmox sent a configuration that is no object".to_owned())),
        }
    }

    /// The keys whose change waits for the next start.
    pub async fn pending_keys(&self) -> Result<Vec<String>> {
        let entries: Vec<Value> = self.client.get(self.path("pending"), ()).await?;
        let waiting = entries.iter().filter(|entry| entry.get("pending").or(entry.get("delete")).is_some());
        Ok(waiting.filter_map(|entry| entry.get("key")?.as_str().map(str::to_owned)).collect())
    }

    /// The keys whose change or removal waits for the next start, as a config with the values that they have until then.
    pub async fn superseded_values(&self) -> Result<Value> {
        let entries: Vec<Value> = self.client.get(self.path("pending"), ()).await?;
        let going = entries.iter().filter(|entry| entry.get("pending").or(entry.get("delete")).is_some());
        Ok(Value::Object(
            going.filter_map(|entry| Some((entry["key"].as_str()?.to_owned(), entry.get("value")?.clone()))).collect(),
        ))
    }

    /// Drops the pending changes of these keys.
    pub async fn revert(&self, keys: &[String], digest: Option<&Digest>, by: Deadline) -> Result<TaskEnd> {
        let params = Params::new().with_opt("digest", digest).with("revert", keys.join(","));
        Ok(self.run(Method::Put, "config", params, by).await?.end)
    }

    /// Changes the config. With a `digest`, the write is refused if someone else has written since it was read.
    pub async fn configure(&self, patch: &ConfigPatch, digest: Option<&Digest>, by: Deadline) -> Result<TaskEnd> {
        let mut params = Params::new().with_opt("digest", digest);
        params.extend(&patch.set);
        let params = params.with_opt("delete", Some(patch.delete.join(",")).filter(|keys| !keys.is_empty()));
        // POST is the same write as a task, which containers do not have.
        let method = if patch.is_slow && self.kind == GuestKind::Vm { Method::Post } else { Method::Put };
        Ok(self.run(method, "config", params, by).await?.end)
    }

    /// Writes a VM's cloud-init drive afresh from its config, and swaps it in if the VM runs.
    pub async fn rebuild_cloud_init(&self, by: Deadline) -> Result<TaskEnd> {
        Ok(self.run(Method::Put, "cloudinit", Params::new(), by).await?.end)
    }

    /// Puts the guest in a pool, and takes it out of any other.
    pub async fn join_pool(&self, pool: &str, by: Deadline) -> Result<TaskEnd> {
        self.edit_pool(pool, "allow-move", by).await
    }

    /// Takes the guest out of a pool.
    pub async fn leave_pool(&self, pool: &str, by: Deadline) -> Result<TaskEnd> {
        self.edit_pool(pool, "delete", by).await
    }

    async fn edit_pool(&self, pool: &str, flag: &str, by: Deadline) -> Result<TaskEnd> {
        let params = Params::new().with("poolid", pool).with("vms", self.vmid).with(flag, true);
        self.client.run_task(Method::Put, path!("pools"), params, by).await
    }
}
