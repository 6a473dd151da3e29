//! Stored states on their way to today's schema, under the same type name or another.

use super::Service;
use crate::wire::{Purpose, proto, read_stored};
use crate::{Diagnostic, Diagnostics, Provider, Resource};

impl<P: Provider> Service<P> {
    pub(super) fn schema_version_of(&self, resource: &dyn Resource<P::Context>) -> u32 {
        resource.schema_version().max(self.provider.schema_version())
    }

    pub(super) fn upgrade(
        &self,
        type_name: &str,
        version: i64,
        stored: Option<&proto::RawState>,
        diagnostics: &mut Diagnostics,
    ) -> Result<proto::DynamicValue, Diagnostic> {
        let (resource, shape) = self.resources.get(type_name)?;
        let current = self.schema_version_of(&**resource);
        let version = u32::try_from(version).ok().filter(|version| *version <= current).ok_or_else(|| {
            Diagnostic::error(
                "The state is from a newer release of the provider",
                format!(
                    "This {type_name} was saved at schema version {version}, and this release reads versions 0 to \
                     {current}. Use the release that saved it, or a later one."
                ),
            )
        })?;
        let mut stored = read_stored(stored)?;
        if version < current && !stored.is_null() {
            stored = resource.upgrade_state(version, stored, diagnostics)?;
        }
        let (state, types) = shape.fit_stored(stored, diagnostics);
        Ok(shape.encode_like(&[&types], state, Purpose::State, diagnostics))
    }

    /// The source's provider address goes unchecked, because OpenTofu sends only its last part.
    pub(super) fn move_state(
        &self,
        request: &proto::MoveRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<proto::DynamicValue, Diagnostic> {
        let (source, target) = (&request.source_type_name, &request.target_type_name);
        if !self.resources.are_aliases(source, target) {
            return Err(Diagnostic::error(
                "The resource cannot be moved to this type",
                format!(
                    "{source} and {target} are not two names of one resource. \
                     Remove the old address from the state and import the object at the new one."
                ),
            ));
        }
        self.upgrade(target, request.source_version, request.source_state.as_ref(), diagnostics)
    }
}
