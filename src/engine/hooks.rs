//! Where an object departs from the rule.

use async_trait::async_trait;
use serde_json::Value as Json;
use tfplug::{Diagnostic, Diagnostics, Path, Value};

use super::{Object, Target, Write};
use crate::context::Context;
use crate::table::Record;

/// A plan that the table has made, for a hook to amend.
pub struct Draft<'a> {
    pub context: &'a Context,
    pub config: &'a Value,
    /// Null on create.
    pub prior: &'a Value,
    pub record: &'a mut Record,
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

    /// The part of a plan that needs the cluster.
    async fn review(&self, _draft: &mut Draft<'_>) {}

    /// The plan of a delete. What it notes in `record` reaches [`Hooks::should_delete`].
    async fn review_delete(&self, _target: &Target<'_>, _record: &mut Record, _diagnostics: &mut Diagnostics) {}

    /// Whether to delete it now. `successor` is the record that was planned for its replacement. What this notes in
    /// `record` stays in the state if it fails.
    async fn should_delete(
        &self,
        _target: &Target<'_>,
        _record: &mut Record,
        _successor: Option<&Record>,
        _diagnostics: &mut Diagnostics,
    ) -> Result<bool, Diagnostic> {
        Ok(true)
    }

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

    /// `successor` is the record that was planned for its replacement.
    async fn delete_replaced(&self, target: &Target<'_>, _successor: &Record) -> pve::Result<()> {
        self.delete(target).await
    }
}

pub struct Plain;

impl Hooks for Plain {}

/// What an object is filed under, where another of the same name may take that one's place.
#[async_trait]
pub trait Owner: Sync {
    /// Fails if the owner is not the one in `record`, and otherwise brings that up to date. For a write, it looks afresh.
    async fn confirm(
        &self,
        context: &Context,
        value: &Value,
        record: &mut Record,
        is_for_a_write: bool,
    ) -> Result<Standing, Diagnostic>;

    /// Fails if this run has found the owner of a new object to be a stranger.
    fn check_new(&self, context: &Context, value: &Value) -> Result<(), Diagnostic>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Same,
    /// This run has made the owner anew, so the object may have gone with the old one.
    Renewed,
}
