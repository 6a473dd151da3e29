//! What zones, VNets, subnets and controllers share: typed sections of a file, and three ways to look at them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::api::Params;
use crate::cluster::sha1_hex;
use crate::schema::{Kind, Param, split_list};
pub use crate::section::{EDIT, Section, Sections, text};
use crate::{Result, fail};

pub fn number(section: &Section, key: &str) -> Option<i64> {
    section.get(key)?.as_i64()
}

/// The first section, other than `own`, that `test` holds for.
pub fn other<'a>(all: &'a Sections, own: &str, test: impl Fn(&Section) -> bool) -> Option<(&'a String, &'a Section)> {
    all.iter().find(|(id, section)| *id != own && test(section))
}

/// The options of one type of section, each list separated by spaces.
pub struct Plugin {
    pub kind: &'static str,
    pub schema: &'static [Param],
    pub required: &'static str,
    pub optional: &'static str,
}

impl Plugin {
    fn has(&self, key: &str) -> bool {
        split_list(self.required).chain(split_list(self.optional)).any(|option| option == key)
    }

    /// What a request sets, as a later read returns it. An empty value is null, as it is not written.
    fn settings(&self, params: &Params) -> Result<Section> {
        let mut settings = Section::from_iter([("type".to_owned(), json!(self.kind))]);
        for param in self.schema {
            let (key, Some(value)) = (param.name, params.get(param.name)) else { continue };
            if !self.has(key) {
                fail!("unexpected property '{key}'");
            }
            if value.contains(['\n', '\r']) {
                fail!("property contains a line feed");
            }
            let stored = match (key, param.kind) {
                _ if param.is_array() => json!(params.all(key)),
                _ if value.trim().is_empty() => Value::Null,
                // The file is read as bytes, in which the pattern of an alias finds no letter beyond ASCII.
                ("alias", _) if !value.is_ascii() => Value::Null,
                ("nodes" | "exitnodes", _) => json!(Vec::from_iter(BTreeSet::from_iter(params.list(key))).join(",")),
                (_, Kind::Bool | Kind::Int { .. }) => json!(params.number::<i64>(key)),
                (_, Kind::List(_)) => json!(params.all(key).join(",").trim()),
                _ => json!(value.trim()),
            };
            settings.insert(key.to_owned(), stored);
        }
        Ok(settings)
    }

    pub fn create(&self, params: &Params) -> Result<Section> {
        let mut section = self.settings(params)?;
        if let Some(key) = split_list(self.required).find(|key| !section.contains_key(*key)) {
            fail!("missing value for required option '{key}'");
        }
        section.retain(|_, value| !value.is_null());
        Ok(section)
    }

    pub fn update(&self, section: &mut Section, params: &Params) -> Result<()> {
        let settings = self.settings(params)?;
        for key in params.list("delete") {
            if !self.has(key) {
                fail!("no such option '{key}'");
            }
            if split_list(self.required).any(|required| required == key) {
                fail!("unable to delete required option '{key}'");
            }
            if settings.contains_key(key) {
                fail!("cannot set and delete property '{key}' at the same time!");
            }
            section.remove(key);
        }
        section.extend(settings);
        section.retain(|_, value| !value.is_null());
        Ok(())
    }
}

pub fn digest(file: &impl serde::Serialize) -> String {
    sha1_hex(json!(file).to_string())
}

pub fn check_digest(file: &impl serde::Serialize, params: &Params) -> Result<()> {
    if params.get("digest").is_some_and(|given| !given.is_empty() && given != digest(file)) {
        fail!("detected modified configuration - file changed by other user? Try again.");
    }
    Ok(())
}

/// The sections as `pending` and `running` ask for them. Only the plain view has a digest.
pub fn view(edited: &Sections, running: &Sections, params: &Params) -> Sections {
    let (mut shown, digest) = match (params.flag("pending"), params.flag("running")) {
        (true, _) => (pending(edited, running), None),
        (_, true) => (running.clone(), None),
        _ => (edited.clone(), Some(digest(edited))),
    };
    shown.values_mut().for_each(|section| drop(section.insert("digest".to_owned(), json!(digest))));
    shown
}

/// The running values, with what differs below `pending`. A removed value is the word `deleted`, whatever its type.
pub fn pending(edited: &Sections, running: &Sections) -> Sections {
    let compare = |id: &String| {
        let (new, old) = (edited.get(id), running.get(id));
        let (mut shown, mut changes) = (old.cloned().unwrap_or_default(), Section::new());
        let removed = shown.keys().filter(|key| new.is_some_and(|new| !new.contains_key(*key)));
        changes.extend(removed.map(|key| (key.clone(), json!("deleted"))));
        for (key, value) in new.into_iter().flatten() {
            if key == "type" || key == "vnet" {
                shown.insert(key.clone(), value.clone());
            } else if shown.get(key) != Some(value) {
                changes.insert(key.clone(), value.clone());
            }
        }
        let state = match (old, new) {
            (None, _) => Some("new"),
            (_, None) => Some("deleted"),
            _ => (old != new).then_some("changed"),
        };
        if let Some(state) = state {
            shown.extend([("state".to_owned(), json!(state)), ("pending".to_owned(), Value::Object(changes))]);
        }
        (id.clone(), shown)
    };
    edited.keys().chain(running.keys()).map(compare).collect()
}

pub fn named(key: &str, id: &str, mut section: Section) -> Value {
    section.insert(key.to_owned(), json!(id));
    Value::Object(section)
}
