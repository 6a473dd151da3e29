//! What a provider implements.
//!
//! An object that a handler returns may leave fields out: they are sent as null, or as empty for a
//! block list. Fields that the schema lacks are dropped.

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::{Action, Block, Diagnostic, Diagnostics, Function, Path, Value};

/// Handlers, each under a type name.
pub type ByName<H> = Vec<(String, Arc<H>)>;

/// A provider: its own block, and everything that it serves.
#[async_trait]
pub trait Provider: Send + Sync + 'static {
    /// What `configure` builds and every later call shares.
    type Context: Send + Sync + 'static;

    /// Crates whose `tracing` events go to the CLI's log, besides the one that defines this type.
    /// All others stay silent, because libraries log what they send, secrets included.
    fn logging_crates(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether the CLI should excuse a plan that differs from the configuration, and a result that
    /// differs from the plan. It then only logs them.
    ///
    /// Return `false` unless the provider needs that: the CLI's checks catch real mistakes.
    fn legacy_type_system(&self) -> bool {
        true
    }

    /// The schema version of every resource whose own [`Resource::schema_version`] is not higher.
    fn schema_version(&self) -> u32 {
        0
    }

    /// The arguments of the `provider` block.
    fn schema(&self) -> Block;

    /// Each resource under its type name. One resource may stand under several names.
    fn resources(&self) -> ByName<dyn Resource<Self::Context>>;

    /// Each data source under its type name.
    fn data_sources(&self) -> ByName<dyn DataSource<Self::Context>>;

    /// Each ephemeral resource under its type name.
    fn ephemeral_resources(&self) -> ByName<dyn Ephemeral<Self::Context>> {
        Vec::new()
    }

    /// What a query can find, each under the name of a resource that has an identity.
    fn lists(&self) -> ByName<dyn List<Self::Context>> {
        Vec::new()
    }

    /// Each function under the name that follows `provider::NAME::`.
    fn functions(&self) -> ByName<dyn Function> {
        Vec::new()
    }

    /// Each action under its type name.
    fn actions(&self) -> ByName<dyn Action<Self::Context>> {
        Vec::new()
    }

    /// Checks the `provider` block, whose values may be unknown.
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);

    /// Builds the context from the `provider` block. `stop` is cancelled when the user interrupts the run.
    async fn configure(
        &self,
        config: Value,
        stop: CancellationToken,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self::Context, Diagnostic>;
}

/// A resource's state, with the bytes that only the provider sees.
#[derive(Clone, Debug, Default)]
pub struct Instance {
    /// An object that follows the resource's schema.
    pub value: Value,
    /// Bytes that the CLI saves beside the state, unencrypted, and never shows.
    pub private: Vec<u8>,
}

/// What a plan starts from.
#[derive(Debug)]
pub struct PlanRequest {
    /// The refreshed state, or null on create. The create half of a replacement still carries the old private data.
    pub prior: Instance,
    /// What the user asks for. Parts of it may be unknown.
    pub config: Value,
}

/// What a create or an update will lead to.
#[derive(Debug, Default)]
pub struct Plan {
    /// The state to come, with [`Value::Unknown`] for what only the apply can tell.
    pub planned: Instance,
    /// The attributes whose change needs a new object.
    pub requires_replace: Vec<Path>,
}

/// A create or an update to carry out.
#[derive(Debug)]
pub struct Change {
    /// The state before the change, or null on create.
    pub prior: Value,
    /// What [`Resource::plan`] returned.
    pub planned: Instance,
    /// The configuration as written, without the effect of `ignore_changes`.
    pub config: Value,
}

/// A failed apply.
#[derive(Debug)]
pub struct Failure {
    /// The error to show.
    pub diagnostic: Diagnostic,
    /// What exists now. Without it the prior state stays.
    pub state: Option<Box<Instance>>,
}

impl Failure {
    /// A failure after which `state` exists. If it was being created, the CLI saves it as tainted.
    pub fn leaving(state: Instance, diagnostic: Diagnostic) -> Self {
        Self { diagnostic, state: Some(Box::new(state)) }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, state: None }
    }
}

/// A kind of object that the CLI creates, updates and deletes. `C` is the provider's context.
#[async_trait]
pub trait Resource<C: Sync>: Send + Sync {
    /// The resource's arguments and computed attributes.
    fn schema(&self) -> Block;

    /// The number that the CLI saves with each state. Raise it when old states need
    /// [`Resource::upgrade_state`], or to make older releases refuse the states of this one.
    fn schema_version(&self) -> u32 {
        0
    }

    /// Turns a state that was saved at an older `version` into one for today's schema. It also runs
    /// when a `moved` block renames the type, and it cannot count on a configured provider.
    ///
    /// `state` is the state file's JSON as it stands. There, a dynamic attribute is an object of
    /// `type` and `value`; return either that object or a plain value. Afterwards, fields that the
    /// schema lacks are dropped and missing ones become null, so only renames and new meanings need code.
    fn upgrade_state(&self, _version: u32, state: Value, _diagnostics: &mut Diagnostics) -> Result<Value, Diagnostic> {
        Ok(state)
    }

    /// Runs before the provider is configured, on values that may be unknown.
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);

    /// Returns the object as it is now. `None` means that the object is proven gone.
    async fn read(
        &self,
        context: &C,
        state: Instance,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Instance>, Diagnostic>;

    /// Plans a create or an update. The CLI plans a replacement a second time, as a create, and shows no warning from that.
    async fn plan(&self, context: &C, request: PlanRequest, diagnostics: &mut Diagnostics) -> Result<Plan, Diagnostic>;

    /// Plans a delete that is no part of a replacement, and returns the private data for [`Resource::delete`].
    async fn plan_delete(
        &self,
        _context: &C,
        state: Instance,
        _diagnostics: &mut Diagnostics,
    ) -> Result<Vec<u8>, Diagnostic> {
        Ok(state.private)
    }

    /// Makes the object, and returns its state with every unknown filled in.
    async fn create(&self, context: &C, change: Change, diagnostics: &mut Diagnostics) -> Result<Instance, Failure>;

    /// Changes the object in place, and returns its state with every unknown filled in.
    async fn update(&self, context: &C, change: Change, diagnostics: &mut Diagnostics) -> Result<Instance, Failure>;

    /// Removes the object. The CLI withholds the private data of a tainted object that it replaces.
    async fn delete(&self, context: &C, state: Instance, diagnostics: &mut Diagnostics) -> Result<(), Failure>;

    /// Removes the object before its replacement is made. `successor` is the private data that was planned for that.
    /// With `create_before_destroy`, the CLI asks for a plain [`Resource::delete`] afterwards instead.
    async fn delete_replaced(
        &self,
        context: &C,
        state: Instance,
        _successor: &[u8],
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Failure> {
        self.delete(context, state, diagnostics).await
    }

    /// Returns enough state for `read`, which the CLI calls next.
    async fn import(&self, _context: &C, _id: &str, _diagnostics: &mut Diagnostics) -> Result<Instance, Diagnostic> {
        Err(Diagnostic::error("This resource cannot be imported", "Let an apply create it instead."))
    }

    /// The numeric attribute that identifies an object. `import` must take its value as an id.
    fn identity(&self) -> Option<&'static str> {
        None
    }

    /// Trims an imported state to the configuration that `-generate-config-out` writes.
    fn generate_config(&self, state: Value) -> Value {
        state
    }
}

/// Something that the CLI only reads. `C` is the provider's context.
#[async_trait]
pub trait DataSource<C: Sync>: Send + Sync {
    /// The data source's arguments and results.
    fn schema(&self) -> Block;

    /// Runs before the provider is configured, on values that may be unknown.
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);

    /// Returns the configuration with the results filled in.
    async fn read(&self, context: &C, config: Value, diagnostics: &mut Diagnostics) -> Result<Value, Diagnostic>;
}

/// Something that exists only while the CLI runs, and is in neither plan nor state.
#[async_trait]
pub trait Ephemeral<C: Sync>: Send + Sync {
    /// The ephemeral resource's arguments and results.
    fn schema(&self) -> Block;

    /// Runs before the provider is configured, on values that may be unknown.
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);

    /// Makes or fetches it, and returns the configuration with the results filled in.
    async fn open(&self, context: &C, config: Value) -> Result<Instance, Diagnostic>;

    /// Ends it. Gets the private data that `open` returned.
    async fn close(&self, context: &C, private: &[u8]) -> Result<(), Diagnostic>;
}

/// An object that a query has found.
#[derive(Debug)]
pub struct Found {
    /// What the CLI calls it in the list of results.
    pub name: String,
    /// Its state, or at least the attribute that identifies it.
    pub value: Value,
}

/// A search for existing objects of one resource type, which `terraform query` runs.
#[async_trait]
pub trait List<C: Sync>: Send + Sync {
    /// The arguments that narrow the search.
    fn schema(&self) -> Block;

    /// Runs before the provider is configured, on values that may be unknown.
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);

    /// Finds the objects. Unless `wants_state` is set, their identities are enough.
    async fn list(&self, context: &C, config: Value, wants_state: bool) -> Result<Vec<Found>, Diagnostic>;
}
