//! Checks of a configuration that need no cluster.

use tfplug::{Diagnostic, Diagnostics, Path, Presence, Value};

use crate::table::{Attr, Group, Pve};

/// Reports every bad argument. An unknown value is never judged.
pub fn validate(attrs: &'static [Attr], config: &Value, diagnostics: &mut Diagnostics) {
    visit(attrs, config, &Path::default(), &mut |attr, object, path| {
        let value = object.get(attr.name);
        if attr.is_write_only {
            crate::table::state::write_only::validate(attr, object, path, diagnostics);
        }
        let problem = match attr.group() {
            Some(group) => check_entries(group, value),
            None => check_leaf(attr, value),
        };
        if let Err(problem) = problem {
            diagnostics.push(Diagnostic::error(format!("Invalid value for {path}"), problem).at(path.clone()));
        }
        if let Some(advice) = attr.deprecation.filter(|_| attr.is_written(value)) {
            diagnostics.push(Diagnostic::warning(format!("{path} is deprecated"), advice).at(path.clone()));
        }
    });
}

/// The arguments in use that not every supported version of Proxmox VE has, each with its declaration.
pub fn version_needs(attrs: &'static [Attr], config: &Value) -> Vec<(Path, Attr)> {
    let mut needs = Vec::new();
    visit(attrs, config, &Path::default(), &mut |attr, object, path| {
        let value = object.get(attr.name);
        let is_in_use = match attr.group() {
            Some(group) => !group.entries(value).is_empty(),
            None => !value.has_unknown() && !attr.same(value, &Value::Null),
        };
        needs.extend((is_in_use && attr.since.or(attr.until).is_some()).then(|| (path.clone(), *attr)));
    });
    needs
}

/// Shows `look` each attribute, with the object that holds it.
fn visit(attrs: &'static [Attr], object: &Value, parent: &Path, look: &mut dyn FnMut(&Attr, &Value, &Path)) {
    for attr in attrs {
        let (value, path) = (object.get(attr.name), parent.attribute(attr.name));
        look(attr, object, &path);
        let Some(group) = attr.group() else { continue };
        for (index, (name, entry)) in group.entries(value).into_iter().enumerate() {
            if !group.is_hole(entry) {
                visit(group.attrs, entry, &group.path_of(&path, index, &name), look);
            }
        }
    }
}

fn check_leaf(attr: &Attr, value: &Value) -> Result<(), String> {
    if attr.presence == Presence::Required && value.as_str() == Some("") && !attr.is(Pve::Local) {
        return Err("It is required, and must not be empty.".to_owned());
    }
    let Some(kind) = attr.kind().filter(|_| !value.has_unknown() && !value.is_null() && value.as_str() != Some(""))
    else {
        return Ok(());
    };
    let found = match value {
        _ if attr.is_sensitive => String::new(),
        Value::String(text) if text.len() <= 80 => format!(", but is {text:?}"),
        Value::Int(number) => format!(", but is {number}"),
        Value::Float(number) => format!(", but is {number}"),
        _ => String::new(),
    };
    kind.check(value).map_err(|expected| format!("It must be {expected}{found}."))?;
    let shares_its_key = attr.place("").is_some_and(|place| place.sub_key.is_some());
    if shares_its_key
        && attr.encode(value).is_some_and(|text| text.contains(|c: char| c == ',' || c.is_ascii_control()))
    {
        return Err(format!("It must not hold a comma or a line break, which Proxmox takes for its end{found}."));
    }
    Ok(())
}

fn check_entries(group: &Group, value: &Value) -> Result<(), String> {
    let entries = group.entries(value);
    if group.max_items > 0 && entries.len() > group.max_items {
        return Err(format!("There may be at most {} of these, but there are {}.", group.max_items, entries.len()));
    }
    let Some(slot) = group.member(Pve::Slot) else { return Ok(()) };
    let known = entries.iter().filter(|(_, entry)| !entry.get(slot.name).is_unknown());
    let mut seen = std::collections::BTreeSet::new();
    match known.map(|(name, _)| name).find(|name| !seen.insert(*name)) {
        Some(name) => Err(format!("Two blocks have {} = {name:?}. Give each its own.", slot.name)),
        None => Ok(()),
    }
}
