//! Secrets that stay out of plans and state.
//!
//! Nothing remembers such a value, so it is sent when the number in its sibling `<name>_version` changes.

use tfplug::{Diagnostic, Diagnostics, Path, Value};

use super::{Attr, Edit, Pve};

fn version_of<'a>(attr: &Attr, object: &'a Value) -> &'a Value {
    object.get(&format!("{}_version", attr.name))
}

/// The edits for the write-only secrets in `config`. They go after all others.
pub fn write_only_edits(attrs: &'static [Attr], prior: &Value, planned: &Value, config: &Value) -> Vec<Edit> {
    let mut edits = Vec::new();
    collect(attrs, "", [prior, planned, config], &mut edits);
    edits
}

fn collect(attrs: &'static [Attr], slot: &str, objects: [&Value; 3], edits: &mut Vec<Edit>) {
    let [prior, planned, config] = objects;
    for attr in attrs {
        if let Some(group) = attr.group() {
            let lists = objects.map(|object| object.get(attr.name));
            for (name, _) in group.entries(lists[1]) {
                collect(group.attrs, &group.slot(&name, slot), lists.map(|list| group.entry(list, &name)), edits);
            }
        } else if attr.is_write_only && version_of(attr, prior) != version_of(attr, planned) {
            // The same secret may have just moved to its plain form.
            let is_plain = attr.name.strip_suffix("_wo").is_some_and(|plain| config.get(plain).as_text().is_some());
            edits.extend(
                attr.place(slot).filter(|_| !is_plain).map(|place| Edit::new(attr, place, config.get(attr.name))),
            );
        }
    }
}

pub(super) fn validate(attr: &Attr, object: &Value, path: &Path, diagnostics: &mut Diagnostics) {
    let (name, value) = (attr.name, object.get(attr.name));
    let plain = name.strip_suffix("_wo").unwrap_or(name);
    let version = version_of(attr, object);
    let problem = if value.is_unknown() || version.is_unknown() {
        return;
    } else if attr.is_written(value) && plain != name && attr.is_written(object.get(plain)) {
        format!("Keep either `{plain}` or `{name}`.")
    } else if attr.is_written(value) == version.is_null() && !(version.is_null() && attr.is(Pve::Local)) {
        format!("`{name}` and `{name}_version` go together. Raise the number whenever the secret changes.")
    } else {
        return;
    };
    diagnostics.push(Diagnostic::error(format!("Invalid value for {path}"), problem).at(path.clone()));
}
