//! The life of an ephemeral resource.

use super::Service;
use super::resources::Saved;
use crate::wire::proto;
use crate::{Diagnostic, Diagnostics, Provider};

impl<P: Provider> Service<P> {
    pub(super) fn validate_ephemeral(
        &self,
        request: &proto::ConfigRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let (ephemeral, shape) = self.ephemerals.get(&request.type_name)?;
        ephemeral.validate(&shape.decode(request.config.as_ref())?, diagnostics);
        Ok(())
    }

    pub(super) async fn open(
        &self,
        request: &proto::ConfigRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<Saved, Diagnostic> {
        let (ephemeral, shape) = self.ephemerals.get(&request.type_name)?;
        let (config, types) = shape.decode_with_types(request.config.as_ref())?;
        let opened = ephemeral.open(self.context()?, config).await?;
        Ok(Saved::new(shape, &[&types], None, opened, diagnostics))
    }

    pub(super) async fn close(&self, request: &proto::CloseRequest) -> Result<(), Diagnostic> {
        self.ephemerals.get(&request.type_name)?.0.close(self.context()?, &request.private).await
    }
}
