//! The protocol's calls: each decodes its request, runs a handler and encodes the result.

mod catalog;
mod ephemeral;
mod grpc;
mod guard;
mod identity;
mod resources;

use std::sync::OnceLock;

use tokio_util::sync::CancellationToken;

use crate::wire::{Purpose, Shape, proto};
use crate::{DataSource, Diagnostic, Diagnostics, Ephemeral, List, Provider, Resource};
use catalog::Catalog;
pub use guard::install_panic_hook;

pub struct Service<P: Provider> {
    provider: P,
    resources: Catalog<dyn Resource<P::Context>>,
    data_sources: Catalog<dyn DataSource<P::Context>>,
    ephemerals: Catalog<dyn Ephemeral<P::Context>>,
    lists: Catalog<dyn List<P::Context>>,
    context: OnceLock<P::Context>,
    stop: CancellationToken,
}

impl<P: Provider> Service<P> {
    pub fn new(provider: P, stop: CancellationToken) -> Self {
        Self {
            resources: Catalog::new(provider.resources(), |resource| resource.schema()),
            data_sources: Catalog::new(provider.data_sources(), |data_source| data_source.schema()),
            ephemerals: Catalog::new(provider.ephemeral_resources(), |ephemeral| ephemeral.schema()),
            lists: Catalog::new(provider.lists(), |list| list.schema()),
            provider,
            context: OnceLock::new(),
            stop,
        }
    }

    fn context(&self) -> Result<&P::Context, Diagnostic> {
        self.context.get().ok_or_else(|| {
            Diagnostic::error("The provider is not configured", "Correct the errors in its provider block first.")
        })
    }

    fn schemas(&self) -> proto::SchemaResponse {
        proto::SchemaResponse {
            provider: Some(self.provider.schema().into()),
            resource_schemas: self.resources.schemas(),
            data_source_schemas: self.data_sources.schemas(),
            ephemeral_resource_schemas: self.ephemerals.schemas(),
            list_resource_schemas: self.lists.schemas(),
            diagnostics: Vec::new(),
            server_capabilities: Some(proto::ServerCapabilities {
                get_provider_schema_optional: true,
                move_resource_state: true,
                generate_resource_config: true,
            }),
        }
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
        self.context.set(context).map_err(|_| {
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
        let state = data_source.read(self.context()?, shape.decode(request.config.as_ref())?, diagnostics).await?;
        Ok(shape.encode(state, Purpose::State, diagnostics))
    }
}
