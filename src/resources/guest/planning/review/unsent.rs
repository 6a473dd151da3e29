//! Arguments that bpg's provider has in its state and never sent to Proxmox.
//!
//! It takes a default in a clone's configuration for silence, and has a few gaps besides. Sending those values now
//! would change and restart guests on a switch. So the first refresh notes each, and it counts as not written until
//! the configuration or the guest changes there.

use tfplug::{Diagnostic, Path, Value};

use crate::resources::guest::planning::attributes::blocks;
use crate::resources::guest::planning::key::Key;
use crate::table::{self, Attr, Origin, Record};

const NOTE: &str = "unsent ";
const RNG_SOURCE: &str = "rng.source";
const RNG: [&str; 3] = [RNG_SOURCE, "rng.max_bytes", "rng.period"];
/// Of a container's root volume, each with the value that is left out.
const ROOT_VOLUME: [(&str, &str); 2] = [("disk.replicate", "0"), ("disk.size", "4G")];

/// The paths at which `state` may say what is not so.
fn suspects(attrs: &'static [Attr], record: &Record, state: &Value) -> Vec<&'static str> {
    let is_left_out = |(path, text): &(&str, &str)| {
        let is_of_the_root = |attr: &&Attr| attr.place("").is_some_and(|place| Key::of(&place.key) == Key::Root);
        let attr = table::find(attrs, path).filter(is_of_the_root);
        attr.is_some_and(|attr| attr.same(state.at(path), &attr.decode(Some(text))))
    };
    let mut paths = Vec::from_iter(ROOT_VOLUME.into_iter().filter(is_left_out).map(|(path, _)| path));
    if record.origin == Origin::Cloned {
        let inherited = attrs.iter().filter(|attr| attr.place("").is_some() && !attr.is_never_inherited);
        let defaults =
            inherited.filter(|attr| !attr.is_chosen && attr.same(state.get(attr.name), &attr.default_value()));
        paths.extend(defaults.map(|attr| attr.name));
        paths.extend(RNG.into_iter().filter(|path| !state.at(path).is_null()));
    }
    paths
}

/// Keeps the notes up to date through a refresh from `before` to `after`.
pub fn note(attrs: &'static [Attr], record: &mut Record, is_first_look: bool, before: &Value, after: &Value) {
    let has_changed = |path: &str| before.at(path) != after.at(path);
    record.notes.retain(|note, _| !note.strip_prefix(NOTE).is_some_and(has_changed));
    if !is_first_look {
        return;
    }
    for path in suspects(attrs, record, before).into_iter().filter(|path| has_changed(path)) {
        let text = table::find(attrs, path).and_then(|attr| attr.encode(before.at(path)));
        record.notes.insert(format!("{NOTE}{path}"), text.unwrap_or_default());
    }
}

/// Takes the noted arguments out of `config`, and returns a warning for each. Forgets those that were edited.
pub fn leave_out(attrs: &'static [Attr], record: &mut Record, prior: &Value, config: &mut Value) -> Vec<Diagnostic> {
    let is_edited = |path: &str, text: &str| {
        let is_other = |attr: &Attr| !attr.same_text(attr.encode(config.at(path)).as_deref(), Some(text));
        table::find(attrs, path).is_none_or(|attr| attr.is_written(config.at(path)) && is_other(attr))
    };
    let noted = record.notes.iter().filter_map(|(note, text)| Some((note.strip_prefix(NOTE)?, text)));
    let (edited, unedited): (Vec<_>, Vec<_>) = noted.partition(|(path, text)| is_edited(path, text));
    // A block that the guest lacks can only be sent whole.
    let is_due = |path: &str| RNG.contains(&path) && edited.iter().any(|(other, _)| RNG.contains(other));
    let is_written = |path: &str| table::find(attrs, path).is_some_and(|attr| attr.is_written(config.at(path)));
    let kept = unedited.into_iter().map(|(path, _)| path.to_owned()).filter(|path| !is_due(path));
    let kept =
        Vec::from_iter(kept.filter(|path| is_written(if RNG.contains(&path.as_str()) { RNG_SOURCE } else { path })));
    record.notes.retain(|note, _| note.strip_prefix(NOTE).is_none_or(|path| kept.iter().any(|kept| kept == path)));

    let mut warnings = Vec::new();
    for path in &kept {
        let (name, argument) = match path.split_once('.') {
            None => {
                config.set(path, Value::Null);
                (path.as_str(), path.as_str())
            }
            Some((block, _)) if config.get(block).items().is_empty() => continue,
            Some((block, _)) if prior.get(block).items().is_empty() => {
                config.set(block, Value::List(Vec::new()));
                (block, block)
            }
            Some((block, name)) => {
                blocks(config, block).iter_mut().for_each(|entry| entry.set(name, Value::Null));
                (block, path.as_str())
            }
        };
        let held = table::find(attrs, path).and_then(|attr| attr.encode(prior.at(path)));
        let detail = format!(
            "bpg's provider never sent it, so the guest has {}. That stays until you change the argument. To end this \
             warning, leave the argument out, or make the guest and the configuration agree.",
            held.map_or_else(|| "none".to_owned(), |text| format!("`{text}`"))
        );
        warnings.push(Diagnostic::warning(format!("`{argument}` is not in force"), detail).at(Path::from(name)));
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resources::guest::planning::model::Model;
    use crate::resources::guest::planning::toy::{Toy, state};

    #[test]
    fn a_default_that_a_clone_never_got_is_left_out_until_it_is_edited() {
        let (attrs, mut record) = (Toy.spec().attrs, Record::new(Origin::Cloned));
        let live = state([("cores", 4_i64.into())]);
        note(attrs, &mut record, true, &state([]), &live);
        let mut config = state([]);
        assert_eq!(leave_out(attrs, &mut record, &live, &mut config).len(), 1);
        assert!(config.get("cores").is_null());

        let mut edited = state([("cores", 2_i64.into())]);
        assert!(leave_out(attrs, &mut record, &live, &mut edited).is_empty() && record.notes.is_empty());
        assert_eq!(edited.get("cores").as_int(), Some(2));
    }
}
