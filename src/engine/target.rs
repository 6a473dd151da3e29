//! One object on one cluster, and how it is found.

use std::time::Duration;

use pve::{ApiPath, Client, Deadline, Error, Method, Params, PerKey};
use serde_json::Value as Json;
use tfplug::{Diagnostic, Value};
use tokio::sync::OwnedMutexGuard;

use super::template::{Template, api_path};
use super::{Object, Write};
use crate::context::Context;
use crate::table::{self, Attr, Record};

pub(super) const TASK_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Lets the writes to one collection take turns, so that they do not spoil each other's digests.
#[derive(Default)]
pub struct Turns(PerKey<ApiPath, tokio::sync::Mutex<()>>);

impl Turns {
    pub async fn take(&self, path: &ApiPath) -> OwnedMutexGuard<()> {
        self.0.get(path.clone()).lock_owned().await
    }
}

#[derive(Clone)]
pub struct Target<'a> {
    pub object: &'static Object,
    pub context: &'a Context,
    pub client: Client,
    /// The plan in a create or an update, the configuration of a data source, and otherwise the state.
    pub value: &'a Value,
    /// What the configuration owned before this apply.
    pub record: &'a Record,
    pub path: ApiPath,
    /// The collection of a member; for settings, their own path.
    pub parent: ApiPath,
    /// The last segment of the path.
    pub name: String,
}

impl<'a> Target<'a> {
    pub fn new(
        object: &'static Object,
        context: &'a Context,
        value: &'a Value,
        record: &'a Record,
    ) -> Result<Self, Diagnostic> {
        let mut segments = object.path.segments(value).ok_or_else(|| {
            let names = object.path.names().collect::<Vec<_>>().join(", ");
            Diagnostic::error(format!("Cannot tell which {} is meant", object.noun), format!("Check {names}."))
        })?;
        if let Some(name) = segments.last_mut().filter(|_| object.is_in_lower_case) {
            name.make_ascii_lowercase();
        }
        let (path, name) = (api_path(&segments), segments.pop().unwrap_or_default());
        let parent = if object.id_key.is_some() { api_path(&segments) } else { path.clone() };
        Ok(Self { object, context, client: context.client()?.clone(), value, record, path, parent, name })
    }

    /// Another path, with this object's attributes filled in: `/nodes/{node_name}/config`.
    pub fn path_to(&self, template: &'static str) -> pve::Result<ApiPath> {
        path_to(template, self.value)
    }

    /// A text attribute; empty if it is unset.
    pub fn text(&self, name: &str) -> &'a str {
        self.value.get(name).as_str().unwrap_or_default()
    }

    /// A provider-only setting, which state lacks after an import.
    pub fn setting(&self, name: &str) -> Value {
        self.record.setting(self.object.spec.attrs, self.value, name)
    }

    /// Sends a write, and waits for its task if it starts one.
    pub async fn send(&self, method: Method, path: &ApiPath, params: impl Into<Params>) -> pve::Result<()> {
        self.client.run_task(method, path, params, Deadline::after(TASK_TIMEOUT)).await.map(drop)
    }

    /// The object as its type reads it, or `None` if it or what it belongs to is proven gone.
    pub(super) async fn find(&self) -> pve::Result<Option<Json>> {
        match self.object.hooks.fetch(self).await {
            Err(error) if self.client.missing_parent(&self.path, &error).await.is_some() => Ok(None),
            found => found,
        }
    }

    pub async fn fetch(&self) -> pve::Result<Option<Json>> {
        match self.client.get(&self.path, ()).await {
            Err(error) if self.is_gone(&error).await => Ok(None),
            found => found.map(Some),
        }
    }

    /// The rows of its collection.
    pub async fn siblings(&self) -> pve::Result<Vec<Json>> {
        self.client.get(&self.parent, ()).await
    }

    /// Whether a failed read proves that the object does not exist.
    pub async fn is_gone(&self, error: &Error) -> bool {
        let object = self.object;
        let can_be_listed = object.id_key.is_some();
        matches!(error, Error::Api { status: 400 | 404 | 500, .. })
            && (object.gone_with.iter().any(|subject| error.is_not_found(*subject))
                || (can_be_listed && matches!(self.find_in_listing().await, Ok(None))))
    }

    pub async fn find_in_listing(&self) -> pve::Result<Option<Json>> {
        let field = self.object.listed_as.or(self.object.id_key).unwrap_or_default();
        Ok(self.siblings().await?.into_iter().find(|row| table::text_of(&row[field]).as_ref() == Some(&self.name)))
    }

    pub async fn delete(&self) -> pve::Result<()> {
        if self.object.id_key.is_some() {
            return self.send(Method::Delete, &self.path, ()).await;
        }
        if !self.object.resets_on_destroy {
            return Ok(());
        }
        let Some(live) = self.find().await? else { return Ok(()) };
        let attrs = self.object.spec.attrs;
        let is_created = self.record.origin == table::Origin::Created;
        let is_owned = |attr: &Attr| self.record.owns(attr.name) || (is_created && attr.default.is_some());
        let kept =
            attrs.iter().filter(|attr| !is_owned(attr)).map(|attr| (attr.name, self.value.get(attr.name).clone()));
        let edits = table::edits(attrs, self.value, &Value::object(kept));
        let mut write = Write::new(self.clone(), self.value, &Value::Null, &live);
        edits.iter().for_each(|edit| edit.write(&mut write.wanted));
        write.update().await
    }
}

pub(super) fn path_to(template: &'static str, value: &Value) -> pve::Result<ApiPath> {
    let segments = Template(template).segments(value);
    segments.as_deref().map(api_path).ok_or_else(|| Error::Invalid(format!("An argument in {template} is empty")))
}
