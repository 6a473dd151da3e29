//! Merges a configuration into the prior state.
//!
//! Per path: written means that value, or the prior one if it means the same; absent but owned means reset; absent
//! and not owned means left alone. The CLI plans twice, the second time with unknowns resolved, and refuses a known
//! value that differs. So no value here depends on whether anything else changes.

use tfplug::{Path, Presence, Value};

use crate::table::declare::group::join;
use crate::table::{Attr, Group, MASK, Origin, Pve, Record, Replace, Slots, Syntax};

/// What the configuration is laid over.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// An object that we will create: it gets the defaults.
    Nothing,
    /// A clone to be: what the configuration leaves out is not known yet.
    Template,
    State(&'a Value),
}

pub struct Planned {
    pub value: Value,
    pub requires_replace: Vec<Path>,
}

pub fn plan(attrs: &'static [Attr], record: &Record, start: Start<'_>, config: &Value) -> Planned {
    let mut planner = Planner { record, is_create: !matches!(start, Start::State(_)), requires_replace: Vec::new() };
    let root = Scope { name: String::new(), path: Path::default(), owns_defaults: record.origin == Origin::Created };
    let value = planner.object(attrs, &root, start, config);
    Planned { value, requires_replace: planner.requires_replace }
}

struct Planner<'a> {
    record: &'a Record,
    is_create: bool,
    requires_replace: Vec<Path>,
}

struct Scope {
    /// As the record names it.
    name: String,
    path: Path,
    owns_defaults: bool,
}

impl<'a> Start<'a> {
    fn map(self, step: impl FnOnce(&'a Value) -> &'a Value) -> Self {
        match self {
            Self::State(value) => Self::State(step(value)),
            other => other,
        }
    }

    fn prior(self) -> &'a Value {
        match self {
            Self::State(value) => value,
            _ => &Value::Null,
        }
    }
}

impl Planner<'_> {
    fn object(&mut self, attrs: &'static [Attr], parent: &Scope, start: Start<'_>, config: &Value) -> Value {
        Value::object(attrs.iter().map(|attr| {
            let scope =
                Scope { name: join(&parent.name, attr.name), path: parent.path.attribute(attr.name), ..*parent };
            let (start, config) = (start.map(|prior| prior.get(attr.name)), config.get(attr.name));
            let value = match (attr.group(), start) {
                (Some(_), _) if attr.presence == Presence::Computed => self.unplanned(start),
                (Some(group @ Group { slots: Slots::Listed(_), .. }), _) => {
                    self.listed(attr, group, &scope, start, config)
                }
                (Some(group), _) => self.group(attr, group, &scope, start, config),
                (None, _) if attr.is_write_only => Value::Null,
                (None, Start::State(prior)) => self.existing_leaf(attr, &scope, prior, config),
                (None, _) => new_leaf(attr, start, config),
            };
            (attr.name, value)
        }))
    }

    fn unplanned(&self, start: Start<'_>) -> Value {
        if self.is_create { Value::Unknown } else { start.prior().clone() }
    }

    fn existing_leaf(&mut self, attr: &Attr, scope: &Scope, prior: &Value, config: &Value) -> Value {
        let recorded = self.record.written(attr, &scope.name);
        // bpg's provider does not note what its mask stands for, and never changes such a secret.
        let is_in_force = || recorded.as_ref() == Some(config) || self.record.has_masked(&scope.name, config);
        if prior.as_str() == Some(MASK) && (self.record.is_from_bpg || is_in_force()) {
            return prior.clone();
        }
        let wanted = if attr.is(Pve::Local) {
            self.setting(attr, prior, recorded.as_ref(), config)
        } else {
            self.wanted(attr, scope, config)
        };
        let Some(wanted) = wanted.filter(|wanted| !attr.same(prior, wanted)) else { return prior.clone() };
        let replaces = match attr.replace {
            Replace::Never => false,
            Replace::Always => true,
            Replace::WhenRecorded => attr.is_written(config) && recorded.is_some_and(|old| !attr.same(&old, config)),
        };
        self.requires_replace.extend(replaces.then(|| scope.path.clone()));
        // A list with an unknown item may turn out to equal the prior one, whose order and spelling would then stay.
        if wanted.has_unknown() {
            return Value::Unknown;
        }
        // An expression that reads a written `""` must not get null.
        if wanted.is_null() && attr.same(config, &wanted) { config.clone() } else { wanted }
    }

    /// What an attribute that Proxmox holds should be, or `None` to leave it alone.
    fn wanted(&self, attr: &Attr, scope: &Scope, config: &Value) -> Option<Value> {
        if attr.is(Pve::Derived) || attr.presence == Presence::Computed {
            return None;
        }
        if attr.is_written(config) {
            return Some(config.clone());
        }
        if attr.is_chosen || attr.is_history || attr.stays_when_removed || attr.is(Pve::Slot) {
            return None;
        }
        let owns_default = scope.owns_defaults || (attr.is_never_inherited && self.record.origin == Origin::Cloned);
        match self.record.inherited(&scope.name) {
            Some(inherited) => Some(attr.decode(inherited)),
            None if self.record.owns(&scope.name) || (owns_default && attr.default.is_some()) => {
                Some(attr.default_value())
            }
            None => None,
        }
    }

    /// What a provider-only setting should be, or `None` if that is no news.
    fn setting(&self, attr: &Attr, prior: &Value, recorded: Option<&Value>, config: &Value) -> Option<Value> {
        if attr.is_chosen && !attr.is_written(config) {
            return None;
        }
        let known = Some(prior).filter(|prior| !prior.is_null()).or(recorded);
        let default = attr.default_value();
        let wanted = if attr.is_written(config) { config } else { &default };
        let is_news = if attr.is_history {
            let known = known.filter(|known| attr.encode(known).is_some()).or(recorded);
            attr.is_written(config) && known.is_some_and(|known| !attr.same(known, config))
        } else {
            let can_tell = known.is_some() || self.record.is_applied || attr.must_be_recorded;
            can_tell && !attr.same(known.unwrap_or(&default), wanted)
        };
        is_news.then(|| wanted.clone())
    }

    fn group(&mut self, attr: &Attr, group: &Group, scope: &Scope, start: Start<'_>, config: &Value) -> Value {
        let written = group.entries(config);
        let prior = start.prior();
        if has_unknown_shape(group, config) {
            return Value::Unknown;
        }
        // bpg's state holds what it computed here whether or not the configuration has it.
        let may_be_computed = self.record.is_from_bpg && attr.presence == Presence::OptionalComputed;
        let is_written_empty = written.is_empty() && !config.is_null() && group.syntax == Syntax::AttributeAsBlocks;
        if written.is_empty() && !is_written_empty {
            match start {
                Start::Template if !group.is_local() && !is_never_inherited(group) => return Value::Unknown,
                Start::State(_) if attr.is_history || may_be_computed => return prior.clone(),
                _ => {}
            }
        }
        let mut entries = Vec::new();
        for (index, (name, config)) in written.iter().enumerate() {
            let first_replacement = self.requires_replace.len();
            let scope = self.entry_scope(group, scope, index, name);
            match self.written_entry(group, &scope, start.map(|prior| group.entry(prior, name)), config) {
                Value::Unknown => return Value::Unknown,
                Value::Null => {}
                entry => entries.push((name.clone(), entry)),
            }
            // The CLI ignores a path at which both states agree, as they may by chance where entries have moved.
            let has_moved = group.entries(prior).get(index).is_some_and(|(other, _)| other != name);
            if has_moved && self.requires_replace.len() > first_replacement {
                self.requires_replace.truncate(first_replacement);
                self.requires_replace.push(Path::default().attribute(attr.name));
            }
        }
        if !is_written_empty {
            entries.extend(self.unwritten_entries(group, scope, start, config));
        }
        let planned = in_order(group, prior, config, entries);
        if attr.replace == Replace::Always && !self.is_create && planned != *prior {
            self.requires_replace.push(scope.path.clone());
        }
        planned
    }

    /// Listed entries are all as written, or all left alone.
    fn listed(&mut self, attr: &Attr, group: &Group, scope: &Scope, start: Start<'_>, config: &Value) -> Value {
        let prior = start.prior();
        if !self.is_create && group.entries(config).is_empty() && !config.is_unknown() && !self.record.owns(&scope.name)
        {
            return prior.clone();
        }
        let planned = if config.is_unknown() || config.items().iter().any(Value::is_unknown) {
            Value::Unknown
        } else if config.is_null() {
            group.build(Vec::new())
        } else {
            Value::list(config.items().iter().map(|entry| self.object(group.attrs, scope, Start::Nothing, entry)))
        };
        if !self.is_create && group.same_entries(prior, &planned) {
            return prior.clone();
        }
        self.requires_replace.extend((attr.replace == Replace::Always && !self.is_create).then(|| scope.path.clone()));
        planned
    }

    fn entry_scope(&self, group: &Group, scope: &Scope, index: usize, entry: &str) -> Scope {
        let name = join(&scope.name, entry);
        let owns_defaults =
            if group.slots == Slots::Always { scope.owns_defaults } else { self.record.has_added(&name) };
        Scope { path: group.path_of(&scope.path, index, entry), name, owns_defaults }
    }

    /// Null for an entry that changes nothing by being there, and unknown while that cannot be told.
    fn written_entry(&mut self, group: &Group, scope: &Scope, start: Start<'_>, config: &Value) -> Value {
        let Start::State(prior) = start else { return self.object(group.attrs, scope, start, config) };
        if group.is_local() {
            let entry = self.object(group.attrs, scope, start, config);
            let is_blank = entry.fields().all(|(_, value)| value.is_null());
            return match (prior.is_null(), is_blank) {
                (true, true) => Value::Null,
                (true, false) if entry.has_unknown() => Value::Unknown,
                (true, false) => self.object(group.attrs, scope, Start::Nothing, config),
                (false, _) => entry,
            };
        }
        let is_single = !matches!(group.slots, Slots::Numbered(_));
        let exists = !prior.is_null() && (!group.is_void(prior) || (is_single && !group.is_switched_off(prior)));
        if exists || group.slots == Slots::Always {
            return self.object(group.attrs, scope, start, config);
        }
        let entry = self.object(group.attrs, scope, Start::Nothing, config);
        match (
            group.is_void(&entry) || group.is_void(&without_unknowns(&entry)) || group.is_hole(config),
            config.has_unknown(),
        ) {
            (true, true) => Value::Unknown,
            (true, false) => prior.clone(),
            (false, _) => entry,
        }
    }

    /// The entries that stay although the configuration lacks them.
    fn unwritten_entries(
        &mut self,
        group: &Group,
        scope: &Scope,
        start: Start<'_>,
        config: &Value,
    ) -> Vec<(String, Value)> {
        let is_unwritten = |name: &str| group.entry(config, name).is_null();
        if self.is_create || matches!(start, Start::Nothing) {
            let has_defaults = group.slots == Slots::Always && is_unwritten("");
            return Vec::from_iter(
                has_defaults.then(|| (String::new(), self.object(group.attrs, scope, start, &Value::Null))),
            );
        }
        let mut entries = Vec::new();
        for (index, (name, prior)) in group.entries(start.prior()).into_iter().enumerate() {
            let scope = self.entry_scope(group, scope, index, &name);
            let stays = group.slots == Slots::Always || self.record.inherited(&scope.name).is_some();
            if is_unwritten(&name) && stays {
                entries.push((name, self.object(group.attrs, &scope, Start::State(prior), &Value::Null)));
            } else if is_unwritten(&name) && !self.record.owns(&scope.name) && !group.is_hole(prior) {
                entries.push((name, prior.clone()));
            }
        }
        entries
    }
}

fn new_leaf(attr: &Attr, start: Start<'_>, config: &Value) -> Value {
    let is_inherited = matches!(start, Start::Template) && attr.place("").is_some() && !attr.is_never_inherited;
    if attr.is(Pve::Derived) {
        Value::Unknown
    } else if attr.is_written(config) {
        config.clone()
    } else if is_inherited || (attr.is_chosen && attr.default.is_none()) {
        Value::Unknown
    } else if !config.is_null() && attr.same(config, &attr.default_value()) {
        config.clone()
    } else {
        attr.default_value()
    }
}

fn is_never_inherited(group: &Group) -> bool {
    group.attrs.iter().all(|attr| attr.is_never_inherited)
}

/// Whether it is still open which entries the configuration has.
fn has_unknown_shape(group: &Group, config: &Value) -> bool {
    let deciders = [group.member(Pve::Slot), group.member(Pve::Switch)];
    config.is_unknown()
        || group.entries(config).iter().any(|(_, entry)| {
            // An unknown `for_each` in block syntax arrives as one element whose fields are all unknown.
            let is_placeholder =
                group.syntax == Syntax::AttributeAsBlocks && entry.fields().all(|(_, value)| value.is_unknown());
            entry.is_unknown()
                || is_placeholder
                || deciders.iter().flatten().any(|attr| entry.get(attr.name).is_unknown())
        })
}

/// Keeps the prior order while the entries are the same ones, so that reordering blocks is no change.
fn in_order(group: &Group, prior: &Value, config: &Value, mut entries: Vec<(String, Value)>) -> Value {
    let before = group.entries(prior);
    if entries.is_empty() && before.is_empty() {
        let spelling = if prior.is_null() { config } else { prior };
        return if group.entries(spelling).is_empty() && !spelling.is_null() {
            spelling.clone()
        } else {
            group.build(entries)
        };
    }
    let position = |name: &str| before.iter().position(|(other, _)| other == name);
    if entries.len() == before.len() && entries.iter().all(|(name, _)| position(name).is_some()) {
        entries.sort_by_key(|(name, _)| position(name));
    }
    group.arrange(entries)
}

pub fn without_unknowns(value: &Value) -> Value {
    match value {
        Value::Unknown => Value::Null,
        Value::List(items) => Value::list(items.iter().map(without_unknowns)),
        Value::Object(_) => Value::object(value.fields().map(|(name, field)| (name, without_unknowns(field)))),
        known => known.clone(),
    }
}
