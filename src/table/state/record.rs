//! Private state: which paths the configuration owns.
//!
//! State mirrors everything that exists, so it cannot tell an argument that was removed from one that was never
//! written. A path here is a dotted name in which an entry stands under its index or slot: `disk.scsi1.size`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tfplug::{Diagnostic, Presence, Value};

use super::digest::Digest;
use crate::table::declare::group::join;
use crate::table::{Attr, MASK, Pve, Replace, Slots, Transition, find};

const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Created,
    Cloned,
    #[default]
    Imported,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(rename = "ferrox")]
    format: u32,
    pub origin: Origin,
    /// Whether an apply of ours has seen the configuration.
    pub is_applied: bool,
    /// Whether the state was written by bpg's provider, and no apply of ours has followed.
    pub is_from_bpg: bool,
    /// The arguments and blocks that the configuration wrote.
    owned: BTreeSet<String>,
    /// The blocks that we added, and whose defaults we therefore own.
    added: BTreeSet<String>,
    /// What a clone had from its template where the configuration overrides it.
    inherited: BTreeMap<String, Option<String>>,
    /// Values as written, where state lacks them or drift could change them.
    written: BTreeMap<String, String>,
    /// The secrets in force where state has only their mask.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    masked: BTreeMap<String, Digest>,
    /// Whatever else a resource must remember.
    pub notes: BTreeMap<String, String>,
}

impl Record {
    pub fn new(origin: Origin) -> Self {
        Self { format: FORMAT, origin, ..Self::default() }
    }

    /// Opens private state. State that bpg wrote has no record, so one is derived from what that state holds.
    pub fn open(private: &[u8], attrs: &'static [Attr], state: &Value) -> Result<Self, Diagnostic> {
        let stored: serde_json::Value = serde_json::from_slice(private).unwrap_or_default();
        let Some(format) = stored.get("ferrox") else { return Ok(Self::from_bpg(attrs, state)) };
        let is_known = format.as_u64().is_some_and(|format| format <= FORMAT.into());
        serde_json::from_value(stored).ok().filter(|_| is_known).ok_or_else(|| {
            Diagnostic::error(
                "This state was written by a newer Ferrox",
                "Its private data has a format that this version cannot read. Upgrade the provider.",
            )
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// For a state of ours whose record is lost. As after an import, it owns nothing, so nothing is reset or removed.
    pub fn recovered(attrs: &'static [Attr], state: &Value) -> Self {
        Self { is_applied: true, written: Self::from_bpg(attrs, state).written, ..Self::new(Origin::Imported) }
    }

    fn from_bpg(attrs: &'static [Attr], state: &Value) -> Self {
        let is_clone = !state.get("clone").is_null() && *state.get("clone") != Value::List(Vec::new());
        let mut record =
            Self { is_from_bpg: true, ..Self::new(if is_clone { Origin::Cloned } else { Origin::Created }) };
        record.adopt(attrs, "", state);
        record
    }

    fn adopt(&mut self, attrs: &'static [Attr], parent: &str, object: &Value) {
        for attr in attrs {
            let (path, value) = (join(parent, attr.name), object.get(attr.name));
            if let Some(group) = attr.group() {
                for (name, entry) in group.entries(value) {
                    let path = join(&path, &name);
                    if self.origin == Origin::Created {
                        self.added.insert(path.clone());
                    }
                    self.adopt(group.attrs, &path, entry);
                    self.owned.insert(path);
                }
                continue;
            }
            let Some(text) = attr.encode(value) else { continue };
            if attr.replace == Replace::WhenRecorded {
                self.written.insert(path.clone(), text);
            }
            // bpg's state holds its defaults whether or not they are true, and live values in what it computes.
            let is_computed = attr.presence != Presence::Optional && attr.default.or(attr.unasked).is_none();
            if !is_computed && !attr.same(value, &attr.decode(attr.unasked.or(attr.default))) {
                self.owned.insert(path);
            }
        }
    }

    /// The record that an apply of this change leaves.
    pub fn after_apply(&self, attrs: &'static [Attr], change: Transition<'_>) -> Self {
        let mut next = Self { is_applied: true, notes: self.notes.clone(), ..Self::new(self.origin) };
        next.note(self, attrs, "", change);
        next
    }

    fn note(&mut self, old: &Self, attrs: &'static [Attr], parent: &str, object: Transition<'_>) {
        for attr in attrs {
            let path = join(parent, attr.name);
            let change = object.attribute(attr.name);
            let Some(group) = attr.group() else {
                self.note_leaf(old, attr, path, change);
                continue;
            };
            if attr.is_history && group.entries(change.config).is_empty() {
                let below = old.written.iter().filter(|(key, _)| key.starts_with(&format!("{path}.")));
                self.written.extend(below.map(|(key, text)| (key.clone(), text.clone())));
            }
            for (name, config) in group.entries(change.config) {
                let (path, entry) = (join(&path, &name), Transition { config, ..change.entry(group, &name) });
                if group.slots != Slots::Always {
                    if old.added.contains(&path) || entry.prior.is_null() || group.is_void(entry.prior) {
                        self.added.insert(path.clone());
                    } else if old.was_inherited(&path) {
                        self.inherited.insert(path.clone(), None);
                    }
                }
                self.note(old, group.attrs, &path, entry);
                self.owned.insert(path);
            }
        }
    }

    fn note_leaf(
        &mut self,
        old: &Self,
        attr: &Attr,
        path: String,
        Transition { prior, planned, config }: Transition<'_>,
    ) {
        if !attr.is_written(config) || attr.is_write_only {
            self.written.extend(old.written.get(&path).filter(|_| attr.is_history).map(|text| (path, text.clone())));
            return;
        }
        if planned.as_str() == Some(MASK) {
            // Under `ignore_changes` the configuration has the mask too.
            let first_seen = || config.as_str().filter(|secret| *secret != MASK).map(Digest::of);
            self.masked.extend(old.masked.get(&path).cloned().or_else(first_seen).map(|digest| (path.clone(), digest)));
        }
        let state_lacks_it = planned.is_null() && (attr.is(Pve::Local) || attr.is_sensitive);
        if state_lacks_it || attr.replace == Replace::WhenRecorded {
            // Under `ignore_changes` the plan keeps the old value, and that is the one in force.
            self.written.extend(attr.encode(planned.or(config)).map(|text| (path.clone(), text)));
        }
        let is_in_added_block = path.match_indices('.').any(|(end, _)| self.added.contains(&path[..end]));
        let can_be_inherited = attr.place("").is_some() && !attr.is_sensitive && !attr.is_never_inherited;
        if can_be_inherited && !is_in_added_block && old.was_inherited(&path) {
            let text = old.inherited.get(&path).cloned().unwrap_or_else(|| attr.encode(prior));
            self.inherited.insert(path.clone(), text);
        }
        self.owned.insert(path);
    }

    /// Whether a path's value came from the template: we know it did, or the configuration never wrote it.
    fn was_inherited(&self, path: &str) -> bool {
        let is_unwritten = !self.owned.contains(path) && !self.is_from_bpg;
        self.inherited.contains_key(path) || (self.origin == Origin::Cloned && is_unwritten)
    }

    /// After a failed apply, what `old` owned may still be waiting for its removal, and what it wrote still holds.
    pub fn still_owning(mut self, old: &Self) -> Self {
        self.owned.extend(old.owned.iter().cloned());
        self.added.extend(old.added.iter().cloned());
        self.inherited.extend(old.inherited.clone());
        self.written.extend(old.written.clone());
        self.masked.extend(old.masked.clone());
        self
    }

    /// Puts the mask in place of the secret at `path`, and keeps only what will recognise it.
    pub fn mask(&mut self, path: &str, value: &mut Value) {
        // Version 0.1 kept the secret itself beside a mask that came from bpg's provider.
        let kept = self.written.remove(path);
        let Some(shown) = value.as_text() else { return drop(self.masked.remove(path)) };
        let secret = if shown == MASK { kept.as_deref() } else { Some(shown) };
        self.masked.extend(secret.map(|secret| (path.to_owned(), Digest::of(secret))));
        *value = MASK.into();
    }

    /// Whether the mask at `path` stands for this value.
    pub(in crate::table) fn has_masked(&self, path: &str, value: &Value) -> bool {
        self.masked.get(path).zip(value.as_str()).is_some_and(|(digest, secret)| digest.is_of(secret))
    }

    /// Leaves the entries of a block alone from now on. Returns whether it owned any.
    pub fn disown(&mut self, block: &str) -> bool {
        let (below, count) = (format!("{block}."), self.owned.len());
        self.owned.retain(|path| !path.starts_with(&below));
        self.added.retain(|path| !path.starts_with(&below));
        self.owned.len() < count
    }

    /// For a type that only stops managing what leaves its configuration.
    pub fn owning_nothing(&self) -> Self {
        Self { owned: BTreeSet::new(), added: BTreeSet::new(), inherited: BTreeMap::new(), ..self.clone() }
    }

    /// A provider-only setting outside any list: from state, else as last applied, else its default.
    pub fn setting(&self, attrs: &'static [Attr], state: &Value, dotted: &str) -> Value {
        match (state.at(dotted), find(attrs, dotted)) {
            (Value::Null, Some(attr)) => self.written(attr, dotted).unwrap_or_else(|| attr.default_value()),
            (value, _) => value.clone(),
        }
    }

    pub fn owns(&self, path: &str) -> bool {
        self.owned.contains(path)
    }

    pub(in crate::table) fn has_added(&self, path: &str) -> bool {
        self.added.contains(path)
    }

    pub(in crate::table) fn inherited(&self, path: &str) -> Option<Option<&str>> {
        self.inherited.get(path).map(Option::as_deref)
    }

    pub(in crate::table) fn written(&self, attr: &Attr, path: &str) -> Option<Value> {
        self.written.get(path).map(|text| attr.decode(Some(text)))
    }
}
