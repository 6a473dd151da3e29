//! Entries that have no identity of their own, and so are read, planned and written as one value.

use std::collections::BTreeMap;

use tfplug::{Diagnostic, Diagnostics, Value};

use super::edit::edit_object;
use super::read::read_object;
use crate::table::{Attr, Group, Keys, Pve, Syntax};

/// The key under which one line is filed while it is taken apart.
const LINE: &str = "*";

/// Whether two entries mean the same in each of `attrs`.
pub fn agree(attrs: &[Attr], left: &Value, right: &Value) -> bool {
    attrs.iter().all(|attr| attr.is(Pve::Derived) || attr.same(left.get(attr.name), right.get(attr.name)))
}

/// Refuses two `block`s that agree in `identity` and not in `attrs`, for Proxmox could hold only one of them.
pub fn refuse_contradictions(
    config: &Value,
    block: &str,
    attrs: &[Attr],
    identity: &[Attr],
    diagnostics: &mut Diagnostics,
) {
    let entries = Vec::from_iter(config.get(block).items().iter().filter(|entry| !entry.has_unknown()));
    for (index, entry) in entries.iter().enumerate() {
        if entries[..index].iter().any(|other| agree(identity, other, entry) && !agree(attrs, other, entry)) {
            let name = Vec::from_iter(identity.iter().filter_map(|attr| entry.get(attr.name).as_str())).join(" and ");
            let summary = format!("Two `{block}` blocks say different things of {name}");
            diagnostics.push(Diagnostic::error(summary, "Proxmox takes them for one entry. Keep one.").at(block));
        }
    }
}

impl Group {
    /// One entry as a line: a property string if its attributes are fields, else a JSON object of its keys.
    fn line(&self, entry: &Value) -> String {
        let (mut edits, mut keys) = (Vec::new(), Keys::default());
        edit_object(self.attrs, LINE, &Value::Null, entry, &mut edits);
        edits.iter().for_each(|edit| edit.write(&mut keys));
        let as_json = || serde_json::to_string(&keys.iter().collect::<BTreeMap<_, _>>()).unwrap_or_default();
        keys.get(LINE).map_or_else(as_json, str::to_owned)
    }

    pub(in crate::table) fn lines(&self, value: &Value) -> Option<String> {
        let lines: Vec<String> = value.items().iter().map(|entry| self.line(entry)).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    pub(in crate::table) fn read_lines(&self, text: Option<&str>, prior: &Value) -> Value {
        let entry = |line: &str| {
            let json = serde_json::from_str(line).ok().filter(serde_json::Value::is_object);
            let keys = json.map_or_else(|| Keys::from_iter([(LINE, line)]), |json| Keys::from_json(&json));
            (String::new(), read_object(self.attrs, &keys, LINE, "", &Value::Null))
        };
        let live = self.build(text.unwrap_or_default().lines().map(entry).collect());
        if !prior.is_null() && self.same_entries(prior, &live) { prior.clone() } else { live }
    }

    pub(in crate::table) fn same_entries(&self, left: &Value, right: &Value) -> bool {
        let same = |a: &Value, b: &Value| agree(self.attrs, a, b);
        // Only an entry that is spelled differently is compared with each of the others.
        let within = |some: &[Value], all: &[Value]| {
            let by_line = BTreeMap::from_iter(all.iter().map(|entry| (self.line(entry), entry)));
            let has_a_twin = |a: &Value| by_line.get(&self.line(a)).is_some_and(|b| same(a, b));
            some.iter().all(|a| has_a_twin(a) || all.iter().any(|b| same(a, b)))
        };
        let is_known = !left.is_unknown() && !right.is_unknown();
        let (left, right) = (left.items(), right.items());
        is_known
            && match self.syntax {
                Syntax::Set | Syntax::BlockSet | Syntax::PlainSet | Syntax::UnorderedBlocks => {
                    within(left, right) && within(right, left)
                }
                _ => left.len() == right.len() && left.iter().zip(right).all(|(a, b)| same(a, b)),
            }
    }
}
