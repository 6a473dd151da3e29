//! Backing a guest up, and making one from a backup.

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{GuestConfig, GuestKind};
use crate::{Client, Deadline, Error, Guest, Method, Outcome, Params, Result, Upid, Vmid, VolumeId, lenient, path};

/// One backup of a guest.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Backup {
    /// Its volume id.
    #[serde(rename = "volid")]
    pub archive: String,
    /// When it was begun, in seconds since 1970.
    #[serde(default, rename = "ctime", deserialize_with = "lenient::optional")]
    pub time: Option<u64>,
    /// Its size in bytes.
    #[serde(default, deserialize_with = "lenient::optional")]
    pub size: Option<u64>,
    /// Its notes.
    #[serde(default, deserialize_with = "lenient::text")]
    pub notes: String,
}

/// A guest to make from a backup.
#[derive(Clone, Debug, Default)]
pub struct RestoreOptions {
    /// The backup's volume id.
    pub archive: String,
    /// The storage for all its volumes. Without it, a VM's go where they were, and a container's to `local`.
    pub storage: Option<String>,
    /// Draw new MAC addresses and a new uuid.
    pub is_unique: bool,
    /// Notes in place of the original's.
    pub description: Option<String>,
    /// The pool to put it in.
    pub pool: Option<String>,
}

impl VolumeId {
    /// The guest that a backup was made of, as the names from vzdump and from a backup server tell it.
    pub fn backed_up_guest(&self) -> Option<(GuestKind, Vmid)> {
        let name = self.name().strip_prefix("backup/")?;
        let mut words = name.strip_prefix("vzdump-").unwrap_or(name).split(['-', '/']);
        let kind = match words.next()? {
            "qemu" | "vm" => GuestKind::Vm,
            "lxc" | "ct" => GuestKind::Container,
            _ => return None,
        };
        Some((kind, words.next()?.parse().ok()?))
    }
}

impl Client {
    /// The backups of a vmid on a storage, oldest first. Without `VM.Backup` on that vmid, Proxmox lists none.
    pub async fn backups(&self, node: &str, storage: &str, vmid: Vmid) -> Result<Vec<Backup>> {
        let params = Params::new().with("content", "backup").with("vmid", vmid);
        let mut backups: Vec<Backup> = self.get(path!("nodes", node, "storage", storage, "content"), params).await?;
        backups.sort_by(|a, b| (a.time, &a.archive).cmp(&(b.time, &b.archive)));
        Ok(backups)
    }

    /// The config that a backup holds.
    pub async fn archived_config(&self, node: &str, archive: &str) -> Result<GuestConfig> {
        let path = path!("nodes", node, "vzdump", "extractconfig");
        Ok(parse_config(&self.get::<String>(path, Params::new().with("volume", archive)).await?))
    }
}

/// Reads the first section of a config file. Its comments are the notes, apart from those that vzdump adds.
fn parse_config(text: &str) -> GuestConfig {
    let (mut keys, mut notes) = (Map::new(), Vec::new());
    for line in text.lines().take_while(|line| !line.starts_with('[')) {
        match (line.strip_prefix('#'), line.split_once(':')) {
            (Some(added), _) if added.starts_with("qmdump#") || added.starts_with("vzdump#") => {}
            (Some(note), _) => notes.push(percent_decode_str(note).decode_utf8_lossy()),
            (None, Some((key, value))) => drop(keys.insert(key.to_owned(), value.trim().into())),
            (None, None) => {}
        }
    }
    keys.extend((!notes.is_empty()).then(|| ("description".to_owned(), notes.join("\n").into())));
    GuestConfig(Value::Object(keys))
}

impl Guest {
    /// Makes a backup, and prunes no other. A guest that runs goes on running.
    pub async fn back_up(&self, storage: &str, notes: &str, by: Deadline) -> Result<Backup> {
        let list = || self.client.backups(&self.node, storage, self.vmid);
        let earlier = list().await?;
        let params = Params::new()
            .with("vmid", self.vmid)
            .with("storage", storage)
            .with("mode", "snapshot")
            .with("compress", "zstd")
            .with("remove", false)
            .with("notes-template", notes.replace('\\', "\\\\").replace('\n', "\\n"));
        let send = |params| self.client.run_task(Method::Post, path!("nodes", self.node, "vzdump"), params, by);
        // Without pruning, Proxmox refuses a backup beyond the storage's limit. Lifting that takes a further privilege.
        let sent = match send(params.clone().with("prune-backups", "keep-all=1")).await {
            Err(Error::Permission { .. }) => send(params).await,
            sent => sent,
        };
        match &sent {
            Err(error) if error.outcome() == Outcome::MayHaveHappened && error.is_transient() => {
                self.await_tasks(by).await?;
            }
            Err(error) => return Err(error.clone()),
            Ok(_) => {}
        }
        // For a guest that has left the node, Proxmox does nothing and reports success.
        let made = list().await?.into_iter().rfind(|backup| earlier.iter().all(|old| old.archive != backup.archive));
        let missing = || Error::Invalid(format!("Proxmox reported success, but {storage} has no new backup of {self}"));
        made.ok_or_else(|| sent.err().unwrap_or_else(missing))
    }

    /// Starts the task that makes this guest from a backup. It never overwrites a guest.
    pub async fn begin_restore(&self, options: &RestoreOptions) -> Result<Upid> {
        let params = match self.kind {
            GuestKind::Vm => Params::new().with("archive", &options.archive),
            GuestKind::Container => Params::new().with("ostemplate", &options.archive).with("restore", true),
        };
        let params = params
            .with("vmid", self.vmid)
            .with_opt("unique", options.is_unique.then_some(true))
            .with_opt("storage", options.storage.as_ref())
            .with_opt("description", options.description.as_ref())
            .with_opt("pool", options.pool.as_ref());
        self.client.post(path!("nodes", self.node, self.kind.api_name()), params).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backup_names_its_guest() {
        let guest = |id: &str| VolumeId::parse(id).unwrap().backed_up_guest().map(|(kind, vmid)| (kind, vmid.get()));
        assert_eq!(guest("a:backup/vzdump-qemu-100-2030_01_01-00_00_00.vma.zst"), Some((GuestKind::Vm, 100)));
        assert_eq!(guest("pbs:backup/ct/200/2030-01-01T00:00:00Z"), Some((GuestKind::Container, 200)));
        assert_eq!(guest("a:backup/renamed.vma"), None);
    }

    #[test]
    fn an_archived_config_has_its_notes_without_those_of_vzdump() {
        let config = parse_config("#a%3A b\n#c\nname: x\n#qmdump#map:scsi0:drive-scsi0:local:raw:\n[old]\nname: y\n");
        assert_eq!((config.description(), &config.as_json()["name"]), (Some("a: b\nc"), &"x".into()));
    }
}
