//! A small type of guest, for testing the planners that all types share.

use pve::Params;
use pve::guest::{ConfigPatch, GuestKind};
use tfplug::{Diagnostic, Diagnostics, Value};

use super::attributes;
use super::identity::Identity;
use super::key::Key;
use super::model::{Hardware, Model, start};
use super::settings::{Reader, Settings, Timeouts};
use super::step::{Goal, Step};
use crate::table::kind::{Int, Text};
use crate::table::{self, Attr, Edit, Keys, Planned, Record, RootOnly, Slots, Spec, block, field, key};

const CARD: &[Attr] = &[field("bridge", &Text, "bridge", "").at_once(), field("model", &Text, "model", "")];

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    attributes::VM_ID, attributes::NODE_NAME, attributes::MIGRATE, attributes::IS_STARTED, attributes::TEMPLATE,
    attributes::REBOOT_AFTER_UPDATE,
    key("name", &Text, "name", "").at_once(),
    key("cores", &Int::ANY, "cores", "").or("1").needs_restart(),
    key("user", &Text, "ciuser", "").read_at_boot(),
    key("console", &Text, "serial", "").at_once().root_only_for(RootOnly::PATH),
    block("card", Slots::Numbered("net"), CARD, "").hot_plugs("network"),
];

static SPEC: Spec = Spec { names: &["toy"], doc: "", attrs: TABLE, import_id: None, privileges: "" };

pub struct Toy;

/// The state of a running guest on `pve1`, with these attributes laid over it.
pub fn state<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let usual =
        [("vm_id", 100_i64.into()), ("node_name", "pve1".into()), ("started", true.into()), ("cores", 1_i64.into())];
    Value::object(usual.into_iter().chain(fields))
}

impl Hardware for Toy {
    fn kind(&self) -> GuestKind {
        GuestKind::Vm
    }

    fn expand(&self, config: &serde_json::Value) -> Keys {
        Keys::from_json(config)
    }

    fn identity(&self, _view: &Keys) -> Identity {
        Identity::default()
    }

    fn volumes(&self, _view: &Keys) -> Vec<String> {
        Vec::new()
    }

    fn steps(&self, goal: &Goal<'_>) -> Result<Vec<Step>, Diagnostic> {
        let mut patch = ConfigPatch::default();
        let is_setting = |key: &Key<'_>| !key.is_outside_the_config() && *key != Key::Setting("template");
        for (key, text) in goal.changed_keys().filter(|(key, _)| is_setting(key)) {
            match text {
                Some(text) => drop(patch.set.insert(key.name(), text.to_owned())),
                None => patch.delete.push(key.name()),
            }
        }
        Ok(Vec::from_iter(Step::configuring(patch)))
    }

    fn needs_power_off(&self, _goal: &Goal<'_>, step: &Step) -> Option<String> {
        matches!(step, Step::Migrate { .. }).then(|| "it cannot move while it runs".to_owned())
    }

    fn can_hot_plug(&self, view: &Keys, _key: Key<'_>, feature: &str) -> bool {
        view.get("hotplug") == Some(feature)
    }

    fn affects_addresses(&self, edit: &Edit) -> bool {
        matches!(Key::of(&edit.place.key), Key::Card(_))
    }

    fn creation(&self, _goal: &Goal<'_>) -> Result<Params, Diagnostic> {
        Ok(Params::new())
    }
}

impl Model for Toy {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn hardware(&self) -> &'static dyn Hardware {
        &Toy
    }

    fn settings(&self, state: &Value, record: &Record) -> Settings {
        Reader { attrs: TABLE, state, record }.settings(Timeouts::all(Default::default()))
    }

    fn validate(&self, _config: &Value, _diagnostics: &mut Diagnostics) {}

    fn merge(&self, record: &Record, base: &Value, config: &Value) -> Planned {
        table::plan(TABLE, record, start(record, base), config)
    }

    fn edits(&self, base: &Value, target: &Value) -> Vec<Edit> {
        table::edits(TABLE, base, target)
    }
}
