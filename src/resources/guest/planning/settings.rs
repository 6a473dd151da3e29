//! The arguments that steer the provider and never reach Proxmox.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use pve::guest::{CloneOptions, ListedGuest};
use pve::{Slot, Vmid};
use tfplug::Value;

use super::rollout::Rollout;
use super::safeguards::Restore;
use super::state::UNFINISHED_NOTE;
use crate::table::kind::Span;
use crate::table::{Attr, Record};

pub struct Settings {
    pub source: Option<Source>,
    pub restore: Option<Restore>,
    /// Empty if the configuration names one node.
    pub allowed_nodes: Vec<String>,
    /// By slot, the images that new disks are filled from.
    pub images: BTreeMap<Slot, Image>,
    pub migrates: bool,
    pub may_restart: bool,
    pub restarts_after_create: bool,
    pub stops_on_destroy: bool,
    pub purges_on_destroy: bool,
    pub deletes_unreferenced_disks: bool,
    pub backup_storage: Option<String>,
    pub takes_snapshots: bool,
    pub rollout: Rollout,
    pub timeouts: Timeouts,
    /// Of a backup or a restore.
    pub backup_timeout: Duration,
}

impl Settings {
    pub fn is_from_nothing(&self) -> bool {
        self.source.is_none() && self.restore.is_none()
    }
}

/// The guest to clone.
pub struct Source {
    /// Zero while it is unknown, and with a selector.
    pub vmid: Vmid,
    pub selector: Selector,
    pub node: Option<String>,

    pub attempts: u32,
    /// The clone as the configuration asks for it. Its node, name and notes are settled at apply.
    pub options: CloneOptions,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub volume: String,
    /// The format for the new disk, unless the configuration has one.
    pub format: Option<&'static str>,
    /// A smaller image grows to this, unless the configuration has a size.
    pub least_size: pve::Size,
}

#[derive(Clone, Copy)]
pub struct Timeouts {
    pub create: Duration,
    pub clone: Duration,
    pub configure: Duration,
    pub migrate: Duration,
    pub move_disk: Duration,
    pub start: Duration,
    pub shutdown: Duration,
    pub restart: Duration,
    pub stop: Duration,
}

impl Timeouts {
    pub fn all(limit: Duration) -> Self {
        Self {
            create: limit,
            clone: limit,
            configure: limit,
            migrate: limit,
            move_disk: limit,
            start: limit,
            shutdown: limit,
            restart: limit,
            stop: limit,
        }
    }
}

/// Reads settings by their dotted names. One that the table lacks is unset.
pub struct Reader<'a> {
    pub attrs: &'static [Attr],
    pub state: &'a Value,
    pub record: &'a Record,
}

impl Reader<'_> {
    pub fn value(&self, name: &str) -> Value {
        self.record.setting(self.attrs, self.state, name)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.value(name).as_text().map(str::to_owned)
    }

    pub fn count(&self, name: &str) -> u32 {
        self.value(name).as_int().and_then(|count| count.try_into().ok()).unwrap_or_default()
    }

    pub fn seconds(&self, name: &str) -> Duration {
        Duration::from_secs(self.count(name).into())
    }

    pub fn span(&self, name: &str) -> Duration {
        self.value(name).as_str().and_then(Span::parse).unwrap_or_default()
    }

    fn texts(&self, name: &str) -> Vec<String> {
        self.value(name).items().iter().filter_map(Value::as_text).map(str::to_owned).collect()
    }

    /// The settings that go by the same names in every type that has them.
    pub fn settings(&self, timeouts: Timeouts) -> Settings {
        let is_clone = ["clone.vm_id", "clone.name", "clone.tags"].iter().any(|name| !self.value(name).is_null());
        let restarts = self.value("reboot_after_update");
        Settings {
            allowed_nodes: self.texts("allowed_nodes"),
            source: is_clone.then(|| Source {
                vmid: Vmid::new(self.count("clone.vm_id")),
                selector: Selector { name: self.text("clone.name"), tags: self.texts("clone.tags") },
                node: self.text("clone.node_name"),

                attempts: self.count("clone.retries"),
                options: CloneOptions {
                    storage: self.text("clone.datastore_id"),
                    is_full: self.value("clone.full").as_bool() != Some(false),
                    ..CloneOptions::default()
                },
            }),
            restore: Restore::read(self),
            backup_storage: self.text("backup_on_destroy"),
            takes_snapshots: self.value("snapshot_before_update").is_true(),
            rollout: Rollout::read(self),
            backup_timeout: self.seconds("timeout_backup"),
            images: BTreeMap::new(),
            migrates: self.value("migrate").is_true() || self.record.notes.contains_key(UNFINISHED_NOTE),
            may_restart: restarts.is_true() || restarts.is_unknown(),
            restarts_after_create: self.value("reboot").is_true(),
            stops_on_destroy: self.value("stop_on_destroy").is_true(),
            purges_on_destroy: self.value("purge_on_destroy").is_true(),
            deletes_unreferenced_disks: self.value("delete_unreferenced_disks_on_destroy").is_true(),
            timeouts,
        }
    }
}

/// What a template must have. Empty if the source is named by its vmid.
#[derive(Clone, Default)]
pub struct Selector {
    pub name: Option<String>,
    pub tags: Vec<String>,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.name.is_none() && self.tags.is_empty()
    }

    pub fn matches(&self, guest: &ListedGuest) -> bool {
        let has_tag = |tag: &String| guest.has_tag(tag);
        guest.template && self.name.as_ref().is_none_or(|name| *name == guest.name) && self.tags.iter().all(has_tag)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.iter().map(|name| format!("the name {name}"));
        f.write_str(&name.chain(self.tags.iter().map(|tag| format!("the tag {tag}"))).collect::<Vec<_>>().join(" and "))
    }
}
