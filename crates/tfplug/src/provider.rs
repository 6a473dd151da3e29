//! What a provider implements.
//!
//! An object that a handler returns may leave fields out: they are sent as null, or as empty for a
//! block list. Fields that the schema lacks are dropped.

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::{Block, Diagnostic, Diagnostics, Path, Value};

/// Handlers, each under a type name.
pub type ByName<H> = Vec<(String, Arc<H>)>;

#[async_trait]
pub trait Provider: Send + Sync + 'static {
    /// What `configure` builds and every later call shares.
    type Context: Send + Sync + 'static;

    /// Crates whose `tracing` events go to the CLI's log, besides the one that defines this type.
    /// All others stay silent, because libraries log what they send, secrets included.
    fn logging_crates(&self) -> &'static [&'static str] {
        &[]
    }

    fn schema(&self) -> Block;

    /// Each resource under its type name. One resource may stand under several names.
    fn resources(&self) -> ByName<dyn Resource<Self::Context>>;

    fn data_sources(&self) -> ByName<dyn DataSource<Self::Context>>;

    fn ephemeral_resources(&self) -> ByName<dyn Ephemeral<Self::Context>> {
        Vec::new()
    }

    /// What a query can find, each under the name of a resource that has an identity.
    fn lists(&self) -> ByName<dyn List<Self::Context>> {
        Vec::new()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);

    /// `stop` is cancelled when the user interrupts the run.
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
    pub value: Value,
    pub private: Vec<u8>,
}

#[derive(Debug)]
pub struct PlanRequest {
    /// Null on create. The create half of a replacement still carries the old private data.
    pub prior: Instance,
    pub config: Value,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub planned: Instance,
    pub requires_replace: Vec<Path>,
}

/// A create or an update to carry out.
#[derive(Debug)]
pub struct Change {
    /// Null on create.
    pub prior: Value,
    pub planned: Instance,
    /// As written, without the effect of `ignore_changes`.
    pub config: Value,
}

/// A failed apply.
#[derive(Debug)]
pub struct Failure {
    pub diagnostic: Diagnostic,
    /// What exists now. Without it the prior state stays.
    pub state: Option<Box<Instance>>,
}

impl Failure {
    pub fn leaving(state: Instance, diagnostic: Diagnostic) -> Self {
        Self { diagnostic, state: Some(Box::new(state)) }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, state: None }
    }
}

#[async_trait]
pub trait Resource<C: Sync>: Send + Sync {
    fn schema(&self) -> Block;

    /// Runs before the provider is configured, on values that may be unknown.
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);

    /// `None` means that the object is proven gone.
    async fn read(
        &self,
        context: &C,
        state: Instance,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Instance>, Diagnostic>;

    /// Plans a create or an update. A destroy is never planned here.
    async fn plan(&self, context: &C, request: PlanRequest, diagnostics: &mut Diagnostics) -> Result<Plan, Diagnostic>;

    async fn create(&self, context: &C, change: Change, diagnostics: &mut Diagnostics) -> Result<Instance, Failure>;

    async fn update(&self, context: &C, change: Change, diagnostics: &mut Diagnostics) -> Result<Instance, Failure>;

    /// The CLI withholds the private data of a tainted object that it replaces.
    async fn delete(&self, context: &C, state: Instance, diagnostics: &mut Diagnostics) -> Result<(), Failure>;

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

#[async_trait]
pub trait DataSource<C: Sync>: Send + Sync {
    fn schema(&self) -> Block;

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);

    async fn read(&self, context: &C, config: Value, diagnostics: &mut Diagnostics) -> Result<Value, Diagnostic>;
}

/// Something that exists only while the CLI runs, and is in neither plan nor state.
#[async_trait]
pub trait Ephemeral<C: Sync>: Send + Sync {
    fn schema(&self) -> Block;

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);

    async fn open(&self, context: &C, config: Value) -> Result<Instance, Diagnostic>;

    /// Gets the private data that `open` returned.
    async fn close(&self, context: &C, private: &[u8]) -> Result<(), Diagnostic>;
}

/// An object that a query has found.
#[derive(Debug)]
pub struct Found {
    pub name: String,
    /// Its state, or at least the attribute that identifies it.
    pub value: Value,
}

#[async_trait]
pub trait List<C: Sync>: Send + Sync {
    fn schema(&self) -> Block;

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);

    async fn list(&self, context: &C, config: Value, wants_state: bool) -> Result<Vec<Found>, Diagnostic>;
}
