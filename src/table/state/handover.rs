//! State for a provider that keeps no [`Record`], and so takes all that state holds as the configuration's.

use tfplug::{Presence, Value};

use crate::table::declare::group::join;
use crate::table::{Attr, Pve, Record, Syntax};

/// Adds what only the record knows: the `clone` block, the image sources and the timeouts of an imported object.
pub fn with_settings(attrs: &[Attr], record: &Record, mut state: Value) -> Value {
    add_settings(attrs, record, "", &mut state);
    state
}

fn add_settings(attrs: &[Attr], record: &Record, parent: &str, object: &mut Value) {
    for attr in attrs {
        let (path, value) = (join(parent, attr.name), object.get(attr.name));
        let Some(group) = attr.group() else {
            if value.is_null() && attr.is(Pve::Local) {
                object.set(attr.name, record.written(attr, &path).unwrap_or_else(|| attr.default_value()));
            }
            continue;
        };
        let mut entries = cloned(group.entries(value));
        if entries.is_empty() && group.is_local() && record.owns(&path) {
            entries.push((String::new(), Value::Null));
        }
        for (name, entry) in &mut entries {
            add_settings(group.attrs, record, &join(&path, name), entry);
        }
        if !entries.is_empty() {
            object.set(attr.name, group.build(entries));
        }
    }
}

/// Drops the blocks that the configuration never wrote, and returns their paths. Such arguments get their defaults.
pub fn keep_owned(attrs: &[Attr], record: &Record, state: &mut Value) -> Vec<String> {
    let mut dropped = Vec::new();
    prune(attrs, record, "", false, state, &mut dropped);
    dropped
}

fn prune(
    attrs: &[Attr],
    record: &Record,
    parent: &str,
    is_in_map: bool,
    object: &mut Value,
    dropped: &mut Vec<String>,
) {
    // What is computed may differ from the configuration, and what is required is always in it. In a map, bpg's
    // provider computes nothing that Proxmox picks.
    for attr in attrs.iter().filter(|attr| attr.presence == Presence::Optional || (is_in_map && attr.is_chosen)) {
        let path = join(parent, attr.name);
        let Some(group) = attr.group() else {
            if !record.owns(&path)
                && !attr.is_never_inherited
                && !attr.same(object.get(attr.name), &attr.default_value())
            {
                object.set(attr.name, attr.default_value());
            }
            continue;
        };
        let entries = cloned(group.entries(object.get(attr.name)));
        if entries.is_empty() {
            continue;
        }
        let (mut kept, others): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|(name, _)| record.owns(&join(&path, name)));
        dropped.extend(others.iter().filter(|(_, entry)| !group.is_void(entry)).map(|(name, _)| join(&path, name)));
        for (name, entry) in &mut kept {
            prune(group.attrs, record, &join(&path, name), group.syntax == Syntax::Map, entry, dropped);
        }
        object.set(attr.name, group.build(kept));
    }
}

fn cloned(entries: Vec<(String, &Value)>) -> Vec<(String, Value)> {
    entries.into_iter().map(|(name, entry)| (name, entry.clone())).collect()
}
