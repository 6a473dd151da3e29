//! From what Proxmox holds to state.

use tfplug::Value;

use crate::table::{Attr, Group, Keys, Pve, Shape, Slots};

/// Mirrors `keys`. What means the same as in `prior` keeps its spelling and order; `prior` is null on import.
pub fn read(attrs: &[Attr], keys: &Keys, prior: &Value) -> Value {
    read_object(attrs, keys, "", "", prior)
}

pub(in crate::table) fn read_object(attrs: &[Attr], keys: &Keys, slot: &str, entry_name: &str, prior: &Value) -> Value {
    Value::object(attrs.iter().map(|attr| {
        let before = prior.get(attr.name);
        let live = match attr.shape {
            Shape::Group(group) => return (attr.name, read_group(&group, keys, slot, before)),
            Shape::Leaf(_, Pve::Local | Pve::Derived) => return (attr.name, before.clone()),
            Shape::Leaf(..) if attr.is_unreadable => return (attr.name, before.clone()),
            Shape::Leaf(_, Pve::Switch) => true.into(),
            Shape::Leaf(_, Pve::Slot) => attr.decode(Some(entry_name)),
            Shape::Leaf(kind, _) => {
                kind.as_shown(attr.decode(attr.place(slot).and_then(|place| keys.at(&place)).as_deref()), before)
            }
        };
        (attr.name, if !prior.is_null() && attr.same(before, &live) { before.clone() } else { live })
    }))
}

fn read_group(group: &Group, keys: &Keys, outer: &str, prior: &Value) -> Value {
    if let Slots::Listed(key) = group.slots {
        return group.read_lines(keys.get(key), prior);
    }
    let live_names = group.live_names(keys, outer);
    let before = group.entries(prior);
    // Proxmox holds nothing for an entry that asks for nothing, so its absence is no news.
    let kept = before.iter().filter(|(name, entry)| live_names.contains(name) || group.is_void(entry));
    let mut names: Vec<String> = kept.map(|(name, _)| name.clone()).collect();
    let added: Vec<String> = live_names.iter().filter(|name| !names.contains(name)).cloned().collect();
    names.extend(added);
    if names.is_empty() && before.is_empty() && !prior.is_null() && !prior.is_unknown() {
        return prior.clone();
    }
    let entries = names.into_iter().map(|name| {
        let before = group.entry(prior, &name);
        let is_live = live_names.contains(&name);
        let entry = if is_live {
            read_object(group.attrs, keys, &group.slot(&name, outer), &name, before)
        } else {
            before.clone()
        };
        (name, entry)
    });
    group.arrange(entries.collect())
}

impl Group {
    /// Builds the value, putting each numbered entry at its index.
    pub(in crate::table) fn arrange(&self, entries: Vec<(String, Value)>) -> Value {
        if !matches!(self.slots, Slots::Numbered(_)) {
            return self.build(entries);
        }
        let mut placed: Vec<(String, Value)> = Vec::new();
        for (name, entry) in entries {
            let index: usize = name.parse().unwrap_or_default();
            placed.resize_with(placed.len().max(index + 1), || (String::new(), self.hole()));
            placed[index].1 = entry;
        }
        self.build(placed)
    }
}

/// The state after an update: the plan, with its unknowns taken from `actual`.
pub fn settle(attrs: &[Attr], planned: &Value, actual: &Value) -> Value {
    settle_object(attrs, planned, actual, false)
}

/// The state after a create, which also holds the entries that a clone turned out to inherit.
pub fn settle_new(attrs: &[Attr], planned: &Value, actual: &Value) -> Value {
    settle_object(attrs, planned, actual, true)
}

fn settle_object(attrs: &[Attr], planned: &Value, actual: &Value, takes_extras: bool) -> Value {
    Value::object(attrs.iter().map(|attr| {
        let (planned, actual) = (planned.get(attr.name), actual.get(attr.name));
        let value = match attr.group() {
            Some(Group { slots: Slots::Listed(_), .. }) if !planned.has_unknown() => planned.clone(),
            Some(group) if !planned.is_unknown() && !group.entries(planned).is_empty() => {
                let settle = |(name, entry): (String, &Value)| {
                    let settled = settle_object(group.attrs, entry, group.entry(actual, &name), takes_extras);
                    (name, settled)
                };
                let mut entries: Vec<_> = group.entries(planned).into_iter().map(settle).collect();
                let extras = group.entries(actual).into_iter();
                let extras = extras.filter(|(name, _)| takes_extras && group.entry(planned, name).is_null());
                entries.extend(extras.map(|(name, entry)| (name, entry.clone())));
                group.build(entries)
            }
            _ if planned.has_unknown() => actual.clone(),
            _ => planned.clone(),
        };
        (attr.name, value)
    }))
}
