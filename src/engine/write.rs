//! One create or update, from the plan to its parameters.

use pve::{Method, Params};
use serde_json::Value as Json;
use tfplug::Value;

use super::reply::is_array;
use super::{Target, keys_of};
use crate::table::{self, Edit, Keys, Transition, write_only};

pub struct Write<'a> {
    /// Its value is the plan.
    pub target: Target<'a>,
    /// Null on create.
    pub prior: &'a Value,
    pub config: &'a Value,
    /// What Proxmox holds now.
    pub live: Keys,
    /// What it is to hold.
    pub wanted: Keys,
    /// Attributes that only this write can know, such as a secret in its reply. They go into the state.
    pub results: Value,
    /// Whether an earlier attempt may have done some of it.
    pub is_repeated: bool,
}

impl<'a> Write<'a> {
    pub(super) fn new(target: Target<'a>, prior: &'a Value, config: &'a Value, live: &Json) -> Self {
        let live = keys_of(live, target.object.spec.attrs, target.object.arrays);
        Self { target, prior, config, wanted: live.clone(), live, results: Value::Null, is_repeated: false }
    }

    /// Lays the plan over the live keys. `live` is `None` for a member that is to be created.
    pub(super) fn planned(target: Target<'a>, prior: &'a Value, config: &'a Value, live: Option<&Json>) -> Self {
        let (object, planned) = (target.object, target.value);
        let attrs = object.spec.attrs;
        let mut write = Self::new(target, prior, config, live.unwrap_or(&Json::Null));
        for attr in attrs.iter().filter(|attr| attr.is_unreadable) {
            if let Some(place) = attr.place("") {
                write.live.put_at(&place, attr.encode(prior.get(attr.name)).as_deref());
            }
        }
        write.wanted = write.live.clone();
        let mut edits = table::edits(attrs, prior, planned);
        if prior.is_null() && live.is_some() {
            // Settings may hold a value already where the plan has an empty one.
            let emptied = attrs.iter().filter(|attr| !planned.get(attr.name).is_null());
            let edit = |attr: &'static table::Attr| Some(Edit::new(attr, attr.place("")?, planned.get(attr.name)));
            edits.extend(emptied.filter_map(edit).filter(|edit| edit.text.is_none()));
        }
        // What Proxmox implies for a new object need not be said.
        let is_unsaid = |attr: &table::Attr| {
            attr.default.is_none() && attrs.iter().any(|own| std::ptr::eq(own, attr)) && config.get(attr.name).is_null()
        };
        edits.retain(|edit| !(prior.is_null() && edit.attr.is_some_and(is_unsaid)));
        let is_history = |edit: &Edit| !prior.is_null() && edit.attr.is_some_and(|attr| attr.is_history);
        edits.iter().filter(|edit| !is_history(edit)).for_each(|edit| edit.write(&mut write.wanted));
        let secrets = write_only::edits(attrs, Transition { prior, planned, config });
        secrets.iter().for_each(|edit| edit.write(&mut write.wanted));
        object.hooks.encode(&mut write);
        write
    }

    /// Whether the plan changes this attribute.
    pub fn changes(&self, name: &str) -> bool {
        self.prior.get(name) != self.target.value.get(name)
    }

    /// Keeps a key out of the plain create or update, and returns the text that it was to have.
    pub fn withhold(&mut self, key: &str) -> Option<String> {
        self.live.remove(key);
        self.wanted.remove(key)
    }

    fn push(&self, params: &mut Params, key: &str, text: &str) {
        let object = self.target.object;
        if is_array(key, object.spec.attrs, object.arrays) {
            text.lines().for_each(|item| params.push(key, item));
        } else if object.unescaped.contains(&key) {
            params.push(key, table::text::escape(text));
        } else {
            params.push(key, text);
        }
    }

    pub fn create_params(&self) -> Params {
        let object = self.target.object;
        let id_key = object.id_key.filter(|key| !object.is_created_in_place && self.wanted.get(key).is_none());
        let mut params = Params::new().with_opt("type", object.pve_type);
        params.extend(id_key.map(|key| (key, &self.target.name)));
        self.wanted.iter().for_each(|(key, text)| self.push(&mut params, key, text));
        params
    }

    /// `None` if there is nothing to change.
    pub fn update_params(&self) -> Option<Params> {
        let (object, mut params, mut deleted) = (self.target.object, Params::new(), Vec::new());
        for (key, text) in self.live.changes_to(&self.wanted) {
            match text {
                Some(text) => self.push(&mut params, key, text),
                None if object.clears_with_empty => params.push(key, ""),
                None => deleted.push(key),
            }
        }
        if !deleted.is_empty() {
            self.push(&mut params, "delete", &deleted.join(if object.arrays.contains(&"delete") { "\n" } else { "," }));
        }
        if params.is_empty() {
            return None;
        }
        for key in object.always_sent {
            if let Some(text) = self.wanted.get(key).filter(|_| params.get(key).is_none()) {
                self.push(&mut params, key, text);
            }
        }
        Some(params.with_opt("digest", self.live.get("digest").filter(|_| object.has_digest)))
    }

    pub async fn create(&self) -> pve::Result<()> {
        let target = &self.target;
        let path = if target.object.is_created_in_place { &target.path } else { &target.parent };
        target.send(Method::Post, path, self.create_params()).await
    }

    pub async fn update(&self) -> pve::Result<()> {
        let Some(params) = self.update_params() else { return Ok(()) };
        self.target.send(Method::Put, &self.target.path, params).await
    }
}
