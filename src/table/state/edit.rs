//! From two states to the keys that must change.

use tfplug::Value;

use crate::table::{AsKey, Attr, Group, Keys, Place, Slots};

/// One value to write. An edit touches only its own sub-key, so it can be laid over a fresher read.
#[derive(Clone)]
pub struct Edit {
    pub place: Place,
    /// `None` deletes.
    pub text: Option<String>,
    /// Knows which texts mean the same. Without it, only equal texts do.
    pub attr: Option<&'static Attr>,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Change,
    /// Only completes a property string that another edit brings into being.
    Filler,
    /// Writes nothing: it marks a place whose value is not known yet.
    Unknown,
}

impl Edit {
    pub fn new(attr: &'static Attr, place: Place, value: &Value) -> Self {
        let text = attr.encode(value).filter(|text| !(attr.omits_implied && attr.same_text(Some(text), None)));
        Self { place, text, attr: Some(attr), role: if value.has_unknown() { Role::Unknown } else { Role::Change } }
    }

    /// An edit that no attribute stands behind.
    pub fn of_key(key: impl AsKey, text: Option<&str>) -> Self {
        Self { text: text.map(str::to_owned), ..Self::of_whole_key(&key.as_key(), Role::Change) }
    }

    pub fn of_sub_key(key: impl AsKey, sub_key: &'static str, text: &str) -> Self {
        let mut edit = Self::of_key(key, Some(text));
        edit.place.sub_key = Some(sub_key);
        edit
    }

    /// The same edit, made only where its key exists and lacks the sub-key.
    pub fn into_filler(self) -> Self {
        Self { role: Role::Filler, ..self }
    }

    fn of_whole_key(key: &str, role: Role) -> Self {
        Self { place: Place::of_key(key), text: None, attr: None, role }
    }

    /// Whether the plan shows a change here, known or not.
    pub fn is_change(&self) -> bool {
        self.role != Role::Filler
    }

    pub fn is_unknown(&self) -> bool {
        self.role == Role::Unknown
    }

    /// Writes the value, even one that Proxmox would imply.
    pub fn write(&self, keys: &mut Keys) {
        let is_missing = || keys.get(&self.place.key).is_some() && keys.at(&self.place).is_none();
        if self.role == Role::Change || (self.role == Role::Filler && is_missing()) {
            keys.put_at(&self.place, self.text.as_deref());
        }
    }

    /// Writes the value unless `keys` already mean the same.
    pub fn apply(&self, keys: &mut Keys) {
        let live = keys.at(&self.place);
        let is_fulfilled = |attr: &Attr| {
            let both = live.as_deref().zip(self.text.as_deref());
            attr.kind().zip(both).is_some_and(|(kind, (held, wanted))| kind.fulfils(held, wanted))
        };
        let holds = self.role == Role::Change
            && (keys.get(&self.place.key).is_some() || self.place.sub_key.is_none())
            && self
                .attr
                .is_some_and(|attr| attr.same_text(live.as_deref(), self.text.as_deref()) || is_fulfilled(attr));
        if !holds {
            self.write(keys);
        }
    }
}

/// What turns `base` into `target`; `base` is null for an object that does not exist yet.
pub fn edits(attrs: &'static [Attr], base: &Value, target: &Value) -> Vec<Edit> {
    let mut edits = Vec::new();
    edit_object(attrs, "", base, target, &mut edits);
    edits
}

pub(in crate::table) fn edit_object(
    attrs: &'static [Attr],
    slot: &str,
    base: &Value,
    target: &Value,
    edits: &mut Vec<Edit>,
) {
    let first = edits.len();
    for attr in attrs {
        let (before, after) = (base.get(attr.name), target.get(attr.name));
        if let Some(group) = attr.group() {
            if after.is_unknown() {
                edits.push(Edit::of_whole_key(attr.name, Role::Unknown));
            } else {
                edit_group(group, slot, before, after, edits);
            }
        } else if let Some(place) = attr.place(slot) {
            let edit = Edit::new(attr, place, after);
            let differs =
                if base.is_null() { edit.text.is_some() || edit.is_unknown() } else { !attr.same(before, after) };
            edits.extend(differs.then_some(edit));
        }
    }
    for attr in attrs.iter().filter(|attr| attr.is_main) {
        let is_touched =
            |place: &Place| edits[first..].iter().any(|edit| edit.place.key == place.key && !edit.is_unknown());
        if let Some(place) = attr.place(slot).filter(is_touched) {
            edits.push(Edit::new(attr, place, target.get(attr.name)).into_filler());
        }
    }
}

fn edit_group(group: &Group, outer: &str, base: &Value, target: &Value, edits: &mut Vec<Edit>) {
    if let Slots::Listed(key) = group.slots {
        edits.extend((!group.same_entries(base, target)).then(|| Edit::of_key(key, group.lines(target).as_deref())));
        return;
    }
    let exists = |entry: &Value| !entry.is_null() && !group.is_switched_off(entry);
    for (name, before) in group.entries(base) {
        if !exists(before) || exists(group.entry(target, &name)) {
            continue;
        }
        match group.own_slot(&name) {
            Some(key) => edits.push(Edit::of_key(&key, None)),
            None => edit_object(group.attrs, outer, before, &Value::Null, edits),
        }
    }
    for (name, after) in group.entries(target).into_iter().filter(|(_, entry)| exists(entry)) {
        let before = Some(group.entry(base, &name)).filter(|entry| exists(entry)).unwrap_or(&Value::Null);
        edit_object(group.attrs, &group.slot(&name, outer), before, after, edits);
    }
}
