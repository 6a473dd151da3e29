//! Secrets that stay out of plans and state.
//!
//! `x_wo` is sent in place of its sibling `x`. Nothing remembers its value, so it is sent by a create, and again when
//! the number in `x_wo_version` changes. A table declares the pair with [`secret`] and [`version`].

use tfplug::{Diagnostic, Diagnostics, Path, Value};

use super::edit::Edit;
use super::record::Record;
use super::transition::Transition;
use crate::table::kind::Int;
use crate::table::{Attr, Kind, local};

/// Declares `x_wo`. It follows `x` in the table.
pub const fn secret(name: &'static str, kind: &'static dyn Kind) -> Attr {
    Attr {
        is_write_only: true,
        ..local(
            name,
            kind,
            "The write-only form of the argument of this name without `_wo`. It is stored in neither plan nor state.",
        )
        .sensitive()
        .unreadable()
    }
}

/// Declares `x_wo_version`. A version that nothing has recorded, as after an import, is a change.
pub const fn version(name: &'static str, doc: &'static str) -> Attr {
    local(name, &Int::ANY, doc).must_be_recorded()
}

impl Attr {
    /// The secret may not go without its version, and is removed from Proxmox when both leave the configuration.
    pub const fn with_version(self) -> Self {
        Self { needs_version: true, ..self }
    }

    fn version_name(&self) -> String {
        format!("{}_version", self.name)
    }

    fn plain_name(&self) -> &'static str {
        self.name.strip_suffix("_wo").unwrap_or(self.name)
    }

    pub(in crate::table) fn version_in<'a>(&self, object: &'a Value) -> &'a Value {
        object.get(&self.version_name())
    }
}

/// Each write-only attribute among `attrs`, with the attribute that it stands in for.
fn pairs(attrs: &'static [Attr]) -> impl Iterator<Item = (&'static Attr, &'static Attr)> {
    let secrets = attrs.iter().filter(|attr| attr.is_write_only);
    secrets.filter_map(|secret| Some((secret, attrs.iter().find(|attr| attr.name == secret.plain_name())?)))
}

/// The attribute `name` of `object`, or else its write-only form. For a secret that has no place in a table.
pub fn either_form<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object.get(name).as_text().or(object.get(&format!("{name}_wo")).as_text())
}

/// The edits that send the secrets which are due. They go after all others.
pub fn edits(attrs: &'static [Attr], change: Transition<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    collect(attrs, "", change, &mut edits);
    edits
}

fn collect(attrs: &'static [Attr], slot: &str, object: Transition<'_>, edits: &mut Vec<Edit>) {
    for (secret, plain) in pairs(attrs) {
        let (value, has_new_version) =
            (object.config.get(secret.name), object.attribute(&secret.version_name()).is_changed());
        let is_due = if secret.is_written(value) {
            has_new_version || object.prior.is_null() || object.attribute(plain.name).is_changed()
        } else {
            // The same secret may have just moved to its plain form.
            secret.needs_version && has_new_version && object.config.get(plain.name).as_text().is_none()
        };
        edits.extend(plain.place(slot).filter(|_| is_due).map(|place| Edit::new(plain, place, value)));
    }
    for (attr, group) in attrs.iter().filter_map(|attr| Some((attr, attr.group()?))) {
        let block = object.attribute(attr.name);
        for (name, _) in group.entries(block.planned) {
            collect(group.attrs, &group.slot(&name, slot), block.entry(group, &name), edits);
        }
    }
}

/// Notes which of the secrets among `attrs` were last sent in their write-only form.
pub fn note_use(attrs: &'static [Attr], config: &Value, record: &mut Record) {
    for (secret, plain) in pairs(attrs) {
        if !config.get(secret.name).is_null() {
            record.notes.insert(secret.name.to_owned(), String::new());
        } else if plain.is_written(config.get(plain.name)) {
            record.notes.remove(secret.name);
        }
    }
}

/// Drops a secret that an import has read from the plan, if the configuration gives it in its write-only form.
pub fn keep_out_of_plan(attrs: &'static [Attr], config: &Value, planned: &mut Value) {
    for (secret, plain) in pairs(attrs) {
        if secret.is_written(config.get(secret.name)) && config.get(plain.name).is_null() {
            // One that is not known yet may turn out to be none.
            let may_stay = config.get(secret.name).is_unknown() && !planned.get(plain.name).is_null();
            planned.set(plain.name, if may_stay { Value::Unknown } else { Value::Null });
        }
    }
}

/// Proxmox gives some secrets back, and one that was written write-only must not enter the state that way.
pub fn keep_out(attrs: &'static [Attr], record: &Record, state: &mut Value) {
    for (secret, plain) in pairs(attrs) {
        if record.notes.contains_key(secret.name) || !secret.version_in(state).is_null() {
            state.set(plain.name, Value::Null);
        }
    }
}

pub(in crate::table) fn validate(secret: &Attr, object: &Value, path: &Path, diagnostics: &mut Diagnostics) {
    let (name, plain, value, version) =
        (secret.name, secret.plain_name(), object.get(secret.name), secret.version_in(object));
    let lacks_its_other_half =
        if secret.is_written(value) { secret.needs_version && version.is_null() } else { !version.is_null() };
    let problem = if value.is_unknown() || version.is_unknown() {
        return;
    } else if secret.is_written(value) && secret.is_written(object.get(plain)) {
        format!("Keep either `{plain}` or `{name}`.")
    } else if lacks_its_other_half {
        format!("`{name}` and `{name}_version` go together. Raise the number whenever the secret changes.")
    } else {
        return;
    };
    diagnostics.push(Diagnostic::error(format!("Invalid value for {path}"), problem).at(path.clone()));
}
