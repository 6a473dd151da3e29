//! From a reply to the keys that a table reads.

use serde_json::Value as Json;

use crate::table::{Attr, Keys, Slots, text_of};

pub(super) fn is_array(key: &str, attrs: &[Attr], arrays: &[&str]) -> bool {
    arrays.contains(&key)
        || attrs.iter().filter_map(Attr::group).any(|group| matches!(group.slots, Slots::Listed(own) if own == key))
}

/// A reply as keys. An object in it becomes the property string that Proxmox took it from.
pub fn keys_of(reply: &Json, attrs: &[Attr], arrays: &[&str]) -> Keys {
    let mut keys = Keys::from_json(reply);
    for (key, value) in reply.as_object().into_iter().flatten() {
        match value {
            Json::Object(_) => {
                let fields = Keys::from_json(value);
                let pairs: Vec<_> =
                    fields.iter().map(|(name, text)| format!("{name}={}", text.replace(',', ";"))).collect();
                keys.set(key, pairs.join(","));
            }
            Json::Array(items) if is_array(key, attrs, arrays) => {
                let lines: Vec<_> =
                    items.iter().map(|item| text_of(item).unwrap_or_else(|| item.to_string())).collect();
                keys.set(key, lines.join("\n"));
            }
            _ => {}
        }
        if keys.get(key) == Some("") {
            keys.remove(key);
        }
    }
    keys
}
