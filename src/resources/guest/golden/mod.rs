//! Holds what the planners make of guest edits to the files in `tests/fixtures/planned-steps`.
//!
//! `EXPECTORATE=overwrite cargo test --workspace --lib golden` rewrites the files, so that a change shows as a diff.

mod cases;

use super::planning::state::withheld::Withheld;
use crate::resources::guest::planning::model::first_record;
use std::collections::BTreeSet;
use std::fmt::Write;

use pve::guest::MoveOptions;
use pve::{Client, Vmid};
use serde_json::Value as Json;
use tfplug::{Diagnostics, Instance, PlanRequest, Value};

use super::container::Container;
use super::lifecycle::guest_type::GuestType;
use super::lifecycle::plan;
use super::planning::intent::Intent;
use super::planning::intent::restart;
use super::planning::key::Key;
use super::planning::model::Model;
use super::planning::review;
use super::planning::step::{Goal, Step};
use super::vm::{BareVm, ClonedVm, Vm};
use crate::context::Context;
use crate::table::{self, Attr, Edit, Keys, Pve, Record, Shape, Slots, Transition};

fn value_of(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_i64().into(),
        Json::String(text) if text == "?" => Value::Unknown,
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::list(items.iter().map(value_of)),
        Json::Object(fields) => Value::object(fields.iter().map(|(name, field)| (name.as_str(), value_of(field)))),
    }
}

fn edited(config: &Json, edit: &Json) -> Value {
    let mut config = config.clone();
    for (path, value) in edit.as_object().unwrap() {
        *path.split('.').fold(&mut config, |parent, step| match (step.parse::<usize>(), parent) {
            (Ok(index), Json::Array(items)) => {
                items.resize(items.len().max(index + 1), Json::Null);
                &mut items[index]
            }
            (_, parent) => &mut parent[step],
        }) = value.clone();
    }
    value_of(&config)
}

/// Its login is not root's, and nothing here makes it connect.
fn context() -> Context {
    let config = pve::Config::new("https://127.0.0.1:1", pve::Credentials::Token("ci@pve!a=b".into()));
    Context::new(Ok(Client::new(config, Default::default()).unwrap()), Default::default())
}

fn describe(step: &Step) -> String {
    match step {
        Step::Mark { .. } | Step::Give { .. } => step.describe(),
        Step::Configure(patch) => {
            let set = patch.set.iter().map(|(key, text)| format!("\n    {key} = {text}"));
            let deleted = patch.delete.iter().map(|key| format!("\n    delete {key}"));
            format!(
                "configure{}{}",
                if patch.is_slow { " in a task" } else { "" },
                String::from_iter(set.chain(deleted))
            )
        }
        Step::ImportFile { slot, file, drive } => format!("import {file} as {slot} = {drive}"),
        Step::Move { slot, to: MoveOptions { storage, format } } => format!("move {slot} to {storage} as {format:?}"),
        Step::Resize { slot, size } => format!("grow {slot} to {size}"),
        Step::Migrate { node, storages } => format!("migrate to {node} with {storages:?}"),
        Step::Pool { from, to } => format!("change the pool from {from:?} to {to:?}"),
        Step::Template => "make a template".to_owned(),
        Step::MapIds(lines) | Step::WriteRawLines(lines) => format!("write {lines:?}"),
    }
}

/// The strings and keys of a record, each with its place.
fn entries(record: &Record) -> BTreeSet<String> {
    let json: Json = serde_json::from_slice(&record.to_bytes()).unwrap();
    let of_field = |(name, field): (&String, &Json)| match field {
        Json::Array(items) => Vec::from_iter(items.iter().map(|item| format!("{name} {item}"))),
        Json::Object(fields) => Vec::from_iter(fields.iter().map(|(key, item)| format!("{name} {key} = {item}"))),
        scalar => vec![format!("{name} {scalar}")],
    };
    json.as_object().unwrap().iter().flat_map(of_field).collect()
}

/// A guest that an apply has made.
struct Managed {
    model: &'static dyn GuestType,
    live: Keys,
    state: Value,
    record: Record,
}

impl Managed {
    fn new(model: &'static dyn GuestType, live: &Json, config: &Value) -> Self {
        let attrs = model.spec().attrs;
        let mut live = model.hardware().expand(live);
        for (key, text) in [(Key::Vmid, "100"), (Key::Node, "pve1"), (Key::Started, "1")] {
            live.set(key, text);
        }
        let first = first_record(model, config);
        let planned = model.merge(&first, &Value::Null, config).value;
        let mut view = live.clone();
        model.hardware().keep_spelling(&mut view, &super::planning::state::view_of(attrs, &planned));
        let state = table::settle_new(attrs, &planned, &table::read(attrs, &view, &Value::Null));
        Self {
            model,
            live,
            record: first.after_apply(attrs, Transition { prior: &Value::Null, planned: &planned, config }),
            state,
        }
    }

    async fn plan(&self, config: &Value, text: &mut String) -> std::fmt::Result {
        let Self { model, live, state: prior, record: old } = self;
        let (attrs, hardware, mut diagnostics) = (model.spec().attrs, model.hardware(), Diagnostics::default());
        let request =
            PlanRequest { prior: Instance { value: prior.clone(), private: old.to_bytes() }, config: config.clone() };
        let plan = plan::plan(*model, &context(), request, &mut diagnostics).await;
        // There is no cluster to ask what goes with a replaced guest.
        for said in
            diagnostics.iter().chain(plan.as_ref().err()).filter(|said| !said.summary.starts_with("Could not list"))
        {
            writeln!(text, "  {:?}: {}. {}", said.severity, said.summary, said.detail)?;
        }
        let Ok(mut plan) = plan else { return Ok(()) };
        if let Some(path) = plan.requires_replace.first() {
            return writeln!(text, "  replace, for {path}");
        }
        let planned = &plan.planned.value;
        let unknown = Vec::from_iter(planned.fields().filter(|(_, value)| value.has_unknown()).map(|(name, _)| name));
        if !unknown.is_empty() {
            writeln!(text, "  unknown: {unknown:?}")?;
        }
        Withheld::disclose(&mut plan.planned.value, &mut Record::open(&plan.planned.private, attrs, prior).unwrap());
        let planned = &plan.planned.value;
        let record = old.after_apply(attrs, Transition { prior, planned, config });
        let settings = model.settings(planned, &record);
        let intent = Intent::new(*model, old, &settings, Transition { prior, planned, config });
        let goal = Goal::new(Some(Vmid::new(100)), live, &intent.edits, &settings.images);
        let steps = goal.steps(hardware).unwrap_or_default();
        if let Some(reason) = goal.needs_power_off(hardware, &steps) {
            writeln!(text, "  shut down, since {reason}")?;
        }
        steps.iter().try_for_each(|step| writeln!(text, "  {}", describe(step)))?;
        if !intent.restart_causes.is_empty() {
            writeln!(text, "  restart if pending: {}", intent.restart_causes.join(", "))?;
        }
        let (before, after) = (entries(old), entries(&record));
        before.difference(&after).try_for_each(|entry| writeln!(text, "  private - {entry}"))?;
        after.difference(&before).try_for_each(|entry| writeln!(text, "  private + {entry}"))
    }
}

fn assert_golden(name: &str, text: &str) {
    let path = format!("{}/tests/fixtures/planned-steps/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    expectorate::assert_contents(path, text);
}

async fn check(name: &str, model: &'static dyn GuestType, suite: cases::Suite) {
    let config = value_of(&suite.config);
    let guest = Managed::new(model, &suite.live, &config);
    let mut text = format!("private: {}\n", String::from_utf8_lossy(&guest.record.to_bytes()));
    for (title, edit) in &suite.edits {
        text += &format!("\n# {title}\n");
        guest.plan(&edited(&suite.config, edit), &mut text).await.unwrap();
    }
    assert_golden(name, &text);
}

#[tokio::test]
async fn edits_of_a_vm() {
    check("vm", &Vm, cases::vm()).await;
}

#[tokio::test]
async fn edits_of_a_cloned_vm() {
    check("cloned-vm", &ClonedVm, cases::cloned_vm()).await;
}

#[tokio::test]
async fn edits_of_a_container() {
    check("container", &Container, cases::container()).await;
}

/// Each attribute that an edit can write, with its place, and each block that is a key of its own.
fn places(attrs: &'static [Attr], path: &str, slot: &str) -> Vec<(String, Edit)> {
    let of_attr = |attr: &'static Attr| {
        let path = format!("{path}{}", attr.name);
        let Some(group) = attr.group() else {
            let place = attr.place(slot).filter(|_| !attr.is_write_only);
            return Vec::from_iter(place.map(|place| (path, Edit::new(attr, place, &Value::Null))));
        };
        let own = match group.slots {
            Slots::Listed(key) => return vec![(path, Edit::of_key(key, None))],
            Slots::Named("mount") => group.own_slot("/data"),
            Slots::Named("disk" | "cdrom") => group.own_slot("scsi0"),
            Slots::Named(stem) | Slots::Keyed(stem) => group.own_slot(&format!("{stem}0")),
            _ => group.own_slot("0"),
        };
        let inner = places(group.attrs, &format!("{path}."), own.as_deref().unwrap_or(slot));
        own.map(|key| (path, Edit::of_key(key, None))).into_iter().chain(inner).collect()
    };
    attrs.iter().flat_map(of_attr).collect()
}

/// For every attribute: whether setting it may restart a guest, and whether only root may set it.
#[test]
fn the_effect_of_each_attribute() {
    let models: [&dyn Model; 4] = [&Vm, &BareVm, &ClonedVm, &Container];
    let mut text = String::new();
    for model in models {
        text += &format!("# {}\n", model.spec().name());
        for (path, edit) in places(model.spec().attrs, "", "") {
            let with_text = |text: Option<&str>| {
                let mut edit = edit.clone();
                edit.text = text.map(str::to_owned);
                edit
            };
            let is_declared = table::declared_at(model.spec().attrs, &edit.place).effect.is_some();
            assert!(
                is_declared || Key::of(&edit.place.key).is_outside_the_config(),
                "{path} says nothing of a restart"
            );
            let is_block = edit.attr.is_none();
            let change = with_text((!is_block).then_some("7"));
            let is_of_a_device =
                edit.attr.is_some_and(|attr| matches!(attr.shape, Shape::Leaf(_, Pve::Field(_) | Pve::Whole)));
            let takes_a_path = edit.attr.and_then(Attr::kind).is_some_and(|kind| kind.check(&"/dev/a".into()).is_ok());
            let restarts = |hotplug: &str, has_key: bool| {
                let mut view = Keys::from_iter([("hotplug", hotplug), ("cloudinit", "storage=a")]);
                view.put(&edit.place.key, has_key.then_some("other=1"));
                restart::may_be_needed(model, &view, &change)
            };
            let is_root_only = |text| review::is_root_only(model, &with_text(text));
            let everything = "network,disk,usb,memory,cpu";
            let facts = [
                ("restarts", restarts("0", true)),
                ("despite-hotplug", restarts(everything, true)),
                ("restarts-when-new", is_of_a_device && restarts("0", false)),
                ("new-despite-hotplug", is_of_a_device && restarts(everything, false)),
                ("root", !is_block && is_root_only(Some("7"))),
                ("root-for-a-path", takes_a_path && is_root_only(Some("/dev/a"))),
                ("root-to-remove", is_root_only(None)),
            ];
            let holding = facts.iter().filter(|(_, holds)| *holds).map(|(fact, _)| format!(" {fact}"));
            text += &format!("{path}:{}\n", String::from_iter(holding));
        }
    }
    assert_golden("attributes", &text);
}
