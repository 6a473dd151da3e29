//! What tells one type of guest resource from another.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use pve::Params;
use pve::guest::GuestKind;
use tfplug::{Diagnostic, Diagnostics, Value};

use super::identity::Identity;
use super::live::Live;
use super::source::Selector;
use super::step::{Goal, Step};
use crate::provider::{Context, Spec};
use crate::table::{Edit, Keys, Record};

/// The keys of a view that are not in the guest's config.
pub const VMID: &str = "@vmid";
pub const NODE: &str = "@node";
pub const STARTED: &str = "@started";
pub const POOL: &str = "@pool";

/// How Proxmox keeps one kind of guest. All of it is pure.
pub trait Hardware: Sync {
    fn kind(&self) -> GuestKind;

    /// The view of a config as Proxmox sends it.
    fn expand(&self, config: &serde_json::Value) -> Keys;

    fn identity(&self, view: &Keys) -> Identity;

    /// The volumes that the guest has attached or set aside, as `storage:name`.
    fn volumes(&self, view: &Keys) -> Vec<String>;

    /// What brings the live view to the wanted one, power, pool and template aside.
    fn steps(&self, goal: &Goal<'_>) -> Result<Vec<Step>, Diagnostic>;

    /// Why the guest must be off for a step, if it must.
    fn needs_power_off(&self, goal: &Goal<'_>, step: &Step) -> Option<String>;

    /// Whether a running guest might take the edit only at its next start.
    fn may_need_restart(&self, view: &Keys, edit: &Edit) -> bool;

    /// Whether a config key takes effect only at the next boot, although Proxmox never lists it as pending.
    fn is_read_at_boot(&self, view: &Keys, key: &str) -> bool;

    fn affects_addresses(&self, edit: &Edit) -> bool;

    /// Whether only `root@pam` itself may make the edit.
    fn is_root_only(&self, edit: &Edit) -> bool;

    /// The parameters of the call that creates the guest from nothing. Whatever they leave out is done afterwards.
    fn creation(&self, goal: &Goal<'_>) -> Result<Params, Diagnostic>;
}

/// One resource type: a table over a [`Hardware`]'s view, and what a table cannot say.
#[async_trait]
pub trait Model: Sync {
    fn spec(&self) -> &'static Spec;

    fn hardware(&self) -> &'static dyn Hardware;

    fn settings(&self, state: &Value, record: &Record) -> Settings;

    /// Checks that span several attributes.
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);

    /// Lays the configuration over `base`, which is null for a guest that does not exist yet.
    fn merge(&self, record: &Record, base: &Value, config: &Value) -> crate::table::Planned;

    /// The edits from one state to the other; `base` is null for a guest made from nothing.
    fn edits(&self, base: &Value, target: &Value) -> Vec<Edit>;

    /// Adds to a plan what needs the cluster or the other resources, such as warnings.
    async fn review(&self, context: &Context, proposal: Proposal<'_>, diagnostics: &mut Diagnostics);

    /// Fills in the state's addresses.
    async fn observe(&self, context: &Context, look: Look<'_>, state: &mut Value, diagnostics: &mut Diagnostics);
}

pub struct Proposal<'a> {
    pub prior: &'a Value,
    pub config: &'a Value,
    pub planned: &'a mut Value,
    /// Whether the apply may start, stop or restart the guest, or change its networking.
    pub addresses_may_change: bool,
}

pub struct Look<'a> {
    pub live: &'a Live,
    pub record: &'a Record,
    /// Holds the addresses that were last known.
    pub prior: &'a Value,
    /// Whether the guest has just booted or had its networking changed.
    pub should_wait: bool,
    pub has_booted: bool,
}

/// The arguments that steer the provider and never reach Proxmox.
pub struct Settings {
    pub source: Option<Source>,
    /// Empty if the configuration names one node.
    pub allowed_nodes: Vec<String>,
    /// By slot, the images that new disks are filled from.
    pub images: BTreeMap<String, Image>,
    pub migrates: bool,
    pub may_restart: bool,
    pub restarts_after_create: bool,
    pub stops_on_destroy: bool,
    pub purges_on_destroy: bool,
    pub deletes_unreferenced_disks: bool,
    pub timeouts: Timeouts,
}

/// The guest to clone.
pub struct Source {
    /// Zero while it is unknown, and with a selector.
    pub vmid: u32,
    pub selector: Selector,
    pub node: Option<String>,
    pub storage: Option<String>,
    pub is_full: bool,
    pub attempts: u32,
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
