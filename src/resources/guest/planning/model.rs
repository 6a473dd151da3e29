//! What tells one type of guest resource from another.

use pve::Params;
use pve::guest::{ConfigPatch, GuestKind};
use tfplug::{Diagnostic, Diagnostics, Value};

use super::identity::Identity;
use super::key::Key;
use super::settings::Settings;
use super::state::withheld::Leaf;
use super::step::{Goal, Step};
use crate::table::{Edit, Keys, Origin, Record, Spec, Start, Transition};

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

    /// What brings the live view to the wanted one, apart from node, power, pool and template.
    fn steps(&self, goal: &Goal<'_>) -> Result<Vec<Step>, Diagnostic>;

    /// The write that takes away, before a migration, what ties the guest to its node and is going anyway.
    fn departure(&self, _goal: &Goal<'_>) -> ConfigPatch {
        ConfigPatch::default()
    }

    /// Why a key keeps the guest on its node even while it is off, with the cure.
    fn tie(&self, _goal: &Goal<'_>, _key: Key<'_>) -> Option<String> {
        None
    }

    /// Why the guest must be off for a step, if it must.
    fn needs_power_off(&self, goal: &Goal<'_>, step: &Step) -> Option<String>;

    /// Whether the running guest can take or give up this device, given the `hotplug` feature that it falls under.
    fn can_hot_plug(&self, _view: &Keys, _key: Key<'_>, _feature: &str) -> bool {
        false
    }

    /// Whether the attributes that are read at boot reach the guest at all.
    fn reads_data_at_boot(&self, _view: &Keys) -> bool {
        true
    }

    fn affects_addresses(&self, edit: &Edit) -> bool;

    /// The parameters of the call that creates the guest from nothing. Whatever they leave out is done afterwards.
    fn creation(&self, goal: &Goal<'_>) -> Result<Params, Diagnostic>;
}

/// How to read a guest of any kind. A group may have both.
pub type HardwareOfKind = fn(GuestKind) -> &'static dyn Hardware;

/// The pure half of one resource type: a table over a [`Hardware`]'s view, and what a table cannot say.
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

    /// The values in a plan that Proxmox will replace. `is_renamed` tells that of a volume which the guest has now.
    fn open_leaves(&self, _planned: &Value, _is_renamed: &dyn Fn(&str) -> bool) -> Vec<Leaf> {
        Vec::new()
    }

    /// Notes the names that volumes had before they moved, where the configuration may still have those. A refresh has
    /// no `config`.
    fn note_renames(&self, _record: &mut Record, _before: &Value, _after: &Value, _config: Option<&Value>) {}

    /// What only the call that makes the guest from nothing takes.
    fn creation_settings(&self, _config: &Value) -> Params {
        Params::new()
    }
}

/// What a configuration is laid over; `base` is null for a guest that does not exist yet.
pub fn start<'a>(record: &Record, base: &'a Value) -> Start<'a> {
    match (base.is_null(), record.origin) {
        (false, _) => Start::State(base),
        (true, Origin::Cloned) => Start::Template,
        (true, _) => Start::Nothing,
    }
}

pub fn first_record(model: &dyn Model, config: &Value) -> Record {
    let is_from_nothing = model.settings(config, &Record::default()).is_from_nothing();
    Record::new(if is_from_nothing { Origin::Created } else { Origin::Cloned })
}

/// The plan and the settings of a guest that would be made from the configuration now.
pub fn as_if_new(model: &dyn Model, config: &Value) -> (Value, Settings) {
    let fresh = first_record(model, config);
    let planned = model.merge(&fresh, &Value::Null, config).value;
    let record = fresh.after_apply(model.spec().attrs, Transition { prior: &Value::Null, planned: &planned, config });
    let settings = model.settings(&planned, &record);
    (planned, settings)
}

/// A plan that the type may still amend.
pub struct Proposal<'a> {
    pub prior: &'a Value,
    pub config: &'a Value,
    pub planned: &'a mut Value,
    /// Whether the apply may start, stop or restart the guest, or change its networking.
    pub addresses_may_change: bool,
}
