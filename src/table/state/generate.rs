//! From state to the shortest configuration that describes it.

use tfplug::{Presence, Value};

use crate::table::{Attr, Pve, Replace, Slots};

/// Leaves out what is computed, what Proxmox picked, secrets, and values that it would imply anyway.
pub fn generate_config(attrs: &[Attr], state: &Value) -> Value {
    Value::object(attrs.iter().map(|attr| (attr.name, trim(attr, state.get(attr.name)))))
}

fn trim(attr: &Attr, value: &Value) -> Value {
    if attr.presence == Presence::Computed || attr.is(Pve::Derived) {
        return Value::Null;
    }
    let Some(group) = attr.group() else {
        let is_picked =
            attr.is_chosen && attr.default.is_none() && attr.replace == Replace::Never && !attr.is(Pve::Local);
        let is_default = attr.default.is_none() || attr.same(value, &attr.default_value());
        let says_nothing = is_default && (attr.same(value, &Value::Null) || attr.is(Pve::Switch));
        let is_needed = attr.presence == Presence::Required;
        return if !is_needed && (is_picked || says_nothing || attr.is_sensitive) {
            Value::Null
        } else {
            value.clone()
        };
    };
    let entries = group.entries(value).into_iter().filter_map(|(name, entry)| {
        let trimmed = if group.is_hole(entry) { entry.clone() } else { generate_config(group.attrs, entry) };
        let is_blank = trimmed.fields().all(|(_, value)| value.is_null() || *value == Value::List(Vec::new()));
        (group.slots != Slots::Always || !is_blank).then_some((name, trimmed))
    });
    let entries: Vec<_> = entries.collect();
    if entries.is_empty() && attr.presence == Presence::OptionalComputed { Value::Null } else { group.build(entries) }
}
