//! What tells one type of guest resource from another.

use async_trait::async_trait;
use pve::Params;
use pve::guest::GuestKind;
use tfplug::{Diagnostic, Diagnostics, Value};

use super::identity::Identity;
use super::live::Live;
use super::settings::Settings;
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

    /// Spells a view as `before` did, where only the two together show that they mean the same.
    fn keep_spelling(&self, _view: &mut Keys, _before: &Keys) {}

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

    /// What only the call that makes the guest from nothing takes.
    fn birth_params(&self, _config: &Value) -> Params {
        Params::new()
    }

    /// Adds to a plan what needs the cluster or the other resources, such as warnings.
    async fn review(&self, _context: &Context, _proposal: Proposal<'_>, _diagnostics: &mut Diagnostics) {}

    /// Fills in the state's addresses.
    async fn observe(&self, _context: &Context, _look: Look<'_>, _state: &mut Value, _diagnostics: &mut Diagnostics) {}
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
