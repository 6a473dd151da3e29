//! The protocol's calls: each decodes its request, runs a handler and encodes the result.

mod actions;
mod call;
mod catalog;
mod ephemeral;
mod functions;
mod grpc;
mod guard;
mod identity;
mod resources;
mod schemas;
#[cfg(test)]
mod tests;
mod upgrade;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use crate::wire::{Purpose, Shape, proto};
use crate::{Action, DataSource, Diagnostic, Diagnostics, Ephemeral, Function, List, Provider, Resource};
use catalog::Catalog;
pub use guard::install_panic_hook;

pub struct Service<P: Provider> {
    provider: P,
    resources: Catalog<dyn Resource<P::Context>>,
    data_sources: Catalog<dyn DataSource<P::Context>>,
    ephemerals: Catalog<dyn Ephemeral<P::Context>>,
    lists: Catalog<dyn List<P::Context>>,
    actions: Catalog<dyn Action<P::Context>>,
    functions: BTreeMap<String, Arc<dyn Function>>,
    legacy_type_system: bool,
    context: OnceLock<Arc<P::Context>>,
    stop: CancellationToken,
}

impl<P: Provider> Service<P> {
    pub fn new(provider: P, stop: CancellationToken) -> Self {
        Self {
            resources: Catalog::new(provider.resources(), |resource| resource.schema()),
            data_sources: Catalog::new(provider.data_sources(), |data_source| data_source.schema()),
            ephemerals: Catalog::new(provider.ephemeral_resources(), |ephemeral| ephemeral.schema()),
            lists: Catalog::new(provider.lists(), |list| list.schema()),
            actions: Catalog::new(provider.actions(), |action| action.schema()),
            functions: provider.functions().into_iter().collect(),
            legacy_type_system: provider.legacy_type_system(),
            provider,
            context: OnceLock::new(),
            stop,
        }
    }

    fn context(&self) -> Result<&Arc<P::Context>, Diagnostic> {
        self.context.get().ok_or_else(|| {
            Diagnostic::error("The provider is not configured", "Correct the errors in its provider block first.")
        })
    }

    fn validate_provider(
        &self,
        request: &proto::ValidateProviderRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let config = Shape::from(&self.provider.schema()).decode(request.config.as_ref())?;
        self.provider.validate(&config, diagnostics);
        Ok(())
    }

    async fn configure(
        &self,
        request: &proto::ConfigureRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let config = Shape::from(&self.provider.schema()).decode(request.config.as_ref())?;
        let context = self.provider.configure(config, self.stop.clone(), diagnostics).await?;
        self.context.set(Arc::new(context)).map_err(|_| {
            Diagnostic::error("The provider is already configured", "Each configuration needs a process of its own.")
        })
    }

    fn validate_data_source(
        &self,
        request: &proto::ConfigRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let (data_source, shape) = self.data_sources.get(&request.type_name)?;
        data_source.validate(&shape.decode(request.config.as_ref())?, diagnostics);
        Ok(())
    }

    async fn read_data(
        &self,
        request: &proto::ConfigRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<proto::DynamicValue, Diagnostic> {
        let (data_source, shape) = self.data_sources.get(&request.type_name)?;
        let (config, types) = shape.decode_with_types(request.config.as_ref())?;
        let state = data_source.read(self.context()?, config, diagnostics).await?;
        Ok(shape.encode_like(&[&types], state, Purpose::State, diagnostics))
    }
}
