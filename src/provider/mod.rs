//! The provider: its block, and the types that it serves.

mod config;
mod functions;

use crate::context::Context;
use std::sync::Arc;

use async_trait::async_trait;
use pve::CancellationToken;
use tfplug::{
    Action, Block, DataSource, Diagnostic, Diagnostics, Ephemeral, Function, List, Provider, Resource, Value,
};

pub use self::config::{ENVIRONMENT, TABLE};
pub use self::functions::SIZE_IN_GIB;
use crate::context::{ServedDataSource, ServedResource};
use crate::resources::access::ephemeral_token;
use crate::resources::{self, AREAS};
use crate::table;
pub use crate::table::Spec;

pub fn resources() -> Vec<ServedResource> {
    AREAS.iter().flat_map(|area| (area.resources)()).collect()
}

pub fn data_sources() -> Vec<ServedDataSource> {
    AREAS.iter().flat_map(|area| (area.data_sources)()).collect()
}

fn under_each_name<T: Clone>(served: Vec<(&'static Spec, T)>) -> Vec<(String, T)> {
    served
        .iter()
        .flat_map(|(spec, served)| spec.names.iter().map(|name| ((*name).to_owned(), served.clone())))
        .collect()
}

/// The context for a provider block. What that leaves out comes from the environment.
pub fn connect(config: &Value, stop: CancellationToken) -> Context {
    Context::new(config::client(config, stop), config::behaviour(config))
}

pub struct Ferrox;

#[async_trait]
impl Provider for Ferrox {
    type Context = Context;

    fn logging_crates(&self) -> &'static [&'static str] {
        &["pve"]
    }

    /// bpg's provider is at 0, and so refuses our states. It would undo whatever they mirror beyond the configuration.
    fn schema_version(&self) -> u32 {
        1
    }

    fn schema(&self) -> Block {
        table::schema(config::TABLE, "Manages a Proxmox VE cluster.")
    }

    fn resources(&self) -> Vec<(String, Arc<dyn Resource<Context>>)> {
        under_each_name(resources())
    }

    fn data_sources(&self) -> Vec<(String, Arc<dyn DataSource<Context>>)> {
        under_each_name(data_sources())
    }

    fn ephemeral_resources(&self) -> Vec<(String, Arc<dyn Ephemeral<Context>>)> {
        under_each_name(vec![(&ephemeral_token::SPEC, Arc::new(ephemeral_token::EphemeralToken) as _)])
    }

    fn actions(&self) -> Vec<(String, Arc<dyn Action<Context>>)> {
        under_each_name(resources::guest::actions())
    }

    fn functions(&self) -> Vec<(String, Arc<dyn Function>)> {
        under_each_name(vec![(&SIZE_IN_GIB, Arc::new(functions::SizeInGib) as _)])
    }

    fn lists(&self) -> Vec<(String, Arc<dyn List<Context>>)> {
        resources::guest::lists()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        config::validate(config, diagnostics);
    }

    async fn configure(
        &self,
        config: Value,
        stop: CancellationToken,
        _diagnostics: &mut Diagnostics,
    ) -> Result<Context, Diagnostic> {
        Ok(connect(&config, stop))
    }
}
