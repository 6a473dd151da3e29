//! From what Proxmox says of a request back to the arguments that it was made from.

use tfplug::{Path, Value};

use crate::table::{Attr, Pve, Slots};

/// The argument in `config` that Proxmox knows as `key`, or as that key's `sub_key`.
pub fn path_of_parameter(attrs: &[Attr], config: &Value, key: &str, sub_key: Option<&str>) -> Option<Path> {
    let is_kept_there = |attr: &Attr, value: &Value, slot: &str| match attr.place(slot).filter(|place| place.key == key)
    {
        Some(place) if place.sub_key.is_none() || place.sub_key == sub_key => true,
        // Without a sub-key to go by, a device is pointed at as a whole.
        Some(_) => sub_key.is_none() && slot != key && attr.is_written(value),
        None => attr.group().is_some_and(|group| matches!(group.slots, Slots::Listed(own) if own == key)),
    };
    let is_sent_as = |attr: &Attr, value: &Value, _: &str| {
        attr.is(Pve::Local)
            && attr.is_written(value)
            && attr.parameter.unwrap_or(attr.name).replace('-', "_") == key.replace('-', "_")
    };
    let root = Path::default();
    search(attrs, config, &root, "", key, &is_kept_there).or_else(|| search(attrs, config, &root, "", key, &is_sent_as))
}

type Test<'a> = &'a dyn Fn(&Attr, &Value, &str) -> bool;

/// The first attribute that passes the test, or else the entry of a block that is the key itself.
fn search(attrs: &[Attr], object: &Value, parent: &Path, slot: &str, key: &str, passes: Test<'_>) -> Option<Path> {
    attrs.iter().find_map(|attr| {
        let (path, value) = (parent.attribute(attr.name), object.get(attr.name));
        if passes(attr, value, slot) {
            return Some(path);
        }
        let group = attr.group().filter(|group| !matches!(group.slots, Slots::Listed(_)))?;
        group.entries(value).into_iter().enumerate().find_map(|(index, (name, entry))| {
            let (path, is_the_key) =
                (group.path_of(&path, index, &name), group.own_slot(&name).as_deref() == Some(key));
            search(group.attrs, entry, &path, &group.slot(&name, slot), key, passes).or(is_the_key.then_some(path))
        })
    })
}

/// The texts of the sensitive arguments in `config`, at any depth.
pub fn secrets_in<'a>(attrs: &[Attr], config: &'a Value) -> Vec<&'a str> {
    let of_attr = |attr: &Attr| {
        let value = config.get(attr.name);
        match attr.group() {
            Some(group) => {
                group.entries(value).into_iter().flat_map(|(_, entry)| secrets_in(group.attrs, entry)).collect()
            }
            None if attr.is_sensitive => {
                value.fields().map(|(_, item)| item).chain([value]).filter_map(Value::as_text).collect()
            }
            None => Vec::new(),
        }
    };
    attrs.iter().flat_map(of_attr).collect()
}
