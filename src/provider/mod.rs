//! The provider: its block, and the types that it serves.

mod config;
mod context;

use std::sync::Arc;

use async_trait::async_trait;
use pve::CancellationToken;
use tfplug::{Block, DataSource, Diagnostic, Diagnostics, Ephemeral, List, Provider, Resource, Value};

pub use config::{ENVIRONMENT, TABLE, TLS_VERSIONS};
pub use context::{Behaviour, Context};

use crate::access::ephemeral_token;
use crate::table::{self, Attr};

/// What the schema and the manual say of a resource or a data source.
pub struct Spec {
    /// The type's names, the best known first.
    pub names: &'static [&'static str],
    pub doc: &'static str,
    pub attrs: &'static [Attr],
    /// An example of the id that `import` takes.
    pub import_id: Option<&'static str>,
    /// The privileges that it needs, and where.
    pub privileges: &'static str,
}

impl Spec {
    pub fn schema(&self) -> Block {
        table::schema(self.attrs, self.doc)
    }
}

pub type ServedResource = (&'static Spec, Arc<dyn Resource<Context>>);
pub type ServedDataSource = (&'static Spec, Arc<dyn DataSource<Context>>);

pub fn resources() -> Vec<ServedResource> {
    [
        // One line for each area.
        crate::access::resources(),
        crate::cluster::resources(),
        crate::files::resources(),
        crate::firewall::resources(),
        crate::guest::resources(),
        crate::network::resources(),
        crate::node::resources(),
        crate::sdn::resources(),
        crate::storage::resources(),
    ]
    .concat()
}

pub fn data_sources() -> Vec<ServedDataSource> {
    [
        // One line for each area.
        crate::access::data_sources(),
        crate::cluster::data_sources(),
        crate::files::data_sources(),
        crate::guest::data_sources(),
        crate::node::data_sources(),
        crate::sdn::data_sources(),
    ]
    .concat()
}

fn under_each_name<T: Clone>(served: Vec<(&'static Spec, T)>) -> Vec<(String, T)> {
    served
        .iter()
        .flat_map(|(spec, served)| spec.names.iter().map(|name| ((*name).to_owned(), served.clone())))
        .collect()
}

/// The context for a provider block. What that leaves out comes from the environment.
pub fn connect(config: &Value, stop: CancellationToken) -> Context {
    Context::new(config::client(config, stop), Behaviour::from_config(config))
}

pub struct Ferrox;

#[async_trait]
impl Provider for Ferrox {
    type Context = Context;

    fn logging_crates(&self) -> &'static [&'static str] {
        &["pve"]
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

    fn lists(&self) -> Vec<(String, Arc<dyn List<Context>>)> {
        crate::guest::lists()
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
