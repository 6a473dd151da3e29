//! Write-only attributes: `x_wo` is sent in place of `x` by a create, and again when `x_wo_version` changes.

use tfplug::Value;

use super::Write;
use crate::table::{self, Attr, Record};

/// Each write-only attribute's name, with the attribute that it stands in for.
fn twins(attrs: &'static [Attr]) -> impl Iterator<Item = (&'static str, &'static Attr)> {
    attrs.iter().filter_map(move |attr| Some((attr.name, table::find(attrs, attr.name.strip_suffix("_wo")?)?)))
}

fn version_of(name: &str) -> String {
    format!("{name}_version")
}

/// The configuration as plans and records may see it.
pub fn hidden(attrs: &'static [Attr], config: &Value) -> Value {
    let mut config = config.clone();
    twins(attrs).for_each(|(name, _)| config.set(name, Value::Null));
    config
}

/// A version that nothing has recorded, as after an import, is news: the secret has yet to be sent.
pub fn plan(attrs: &'static [Attr], config: &Value, planned: &mut Value) {
    for version in twins(attrs).map(|(name, _)| version_of(name)) {
        planned.set(&version, config.get(&version).clone());
    }
}

pub fn add(write: &mut Write<'_>) {
    for (name, twin) in twins(write.target.object.spec.attrs) {
        let is_due = write.prior.is_null() || write.changes(&version_of(name)) || write.changes(twin.name);
        if let Some((place, text)) = twin.place("").zip(twin.encode(write.config.get(name))).filter(|_| is_due) {
            write.wanted.put_at(&place, Some(&text));
        }
    }
}

pub fn note_use(attrs: &'static [Attr], config: &Value, record: &mut Record) {
    for (name, _) in twins(attrs) {
        record.notes.remove(name);
        record.notes.extend((!config.get(name).is_null()).then(|| (name.to_owned(), String::new())));
    }
}

/// Proxmox gives some secrets back, and one that was written write-only must not enter the state that way.
pub fn keep_out(attrs: &'static [Attr], record: &Record, state: &mut Value) {
    for (name, twin) in twins(attrs) {
        if record.notes.contains_key(name) || !state.get(&version_of(name)).is_null() {
            state.set(twin.name, Value::Null);
        }
    }
}
