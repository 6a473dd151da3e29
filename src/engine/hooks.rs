//! Where an object departs from the rule.

use async_trait::async_trait;
use serde_json::Value as Json;
use tfplug::{Diagnostic, Diagnostics, Path, Value};

use super::{Object, Target, Write};
use crate::table::Record;

/// A plan that the table has made, for a hook to amend.
pub struct Draft<'a> {
    pub context: &'a crate::context::Context,
    pub config: &'a Value,
    /// Null on create.
    pub prior: &'a Value,
    pub record: &'a Record,
    pub planned: &'a mut Value,
    pub requires_replace: &'a mut Vec<Path>,
    pub diagnostics: &'a mut Diagnostics,
}

impl Draft<'_> {
    pub fn refuse(&mut self, attribute: &str, problem: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(format!("Invalid value for {attribute}"), problem).at(attribute));
    }
}

/// Each default is the plain behaviour, and an override can call that and add to it.
/// A hook fails in its own words with [`pve::Error::Invalid`].
#[async_trait]
pub trait Hooks: Sync {
    /// Rules across attributes. Any value may be unknown.
    fn validate(&self, _config: &Value, _diagnostics: &mut Diagnostics) {}

    fn plan(&self, _draft: &mut Draft<'_>) {}

    /// An id that no template can make.
    fn id(&self, object: &Object, value: &Value) -> Option<String> {
        object.declared_id(value)
    }

    /// The attributes that an import id stands for, where no template can tell.
    fn parse_import(&self, _id: &str) -> Option<Value> {
        None
    }

    /// The object's keys, or `None` if it is proven gone. The place to reshape an odd reply.
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        target.fetch().await
    }

    /// Amends the state that the table has read, and sets derived attributes.
    fn decode(&self, _live: &Json, _prior: &Value, _state: &mut Value) {}

    /// Amends the keys that a create or an update is to leave.
    fn encode(&self, _write: &mut Write<'_>) {}

    /// Not called for settings, which are only ever updated.
    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        write.create().await
    }

    /// Is called again, on a fresh read, if its outcome is unclear.
    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        write.update().await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        target.delete().await
    }
}

pub struct Plain;

impl Hooks for Plain {}
