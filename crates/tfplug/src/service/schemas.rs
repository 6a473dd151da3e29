//! Everything that the provider declares.

use super::Service;
use crate::wire::{Shape, proto};
use crate::{Block, Diagnostic, Provider};

impl<P: Provider> Service<P> {
    pub(super) fn schemas(&self) -> Result<proto::SchemaResponse, Diagnostic> {
        let mut resource_schemas = self.resources.schemas()?;
        for (schema, (_, resource)) in resource_schemas.values_mut().zip(self.resources.handlers()) {
            schema.version = self.schema_version_of(resource).into();
        }
        let actions = self.actions.schemas()?.into_iter();
        Ok(proto::SchemaResponse {
            provider: Some(checked("the provider block", self.provider.schema())?),
            resource_schemas,
            data_source_schemas: self.data_sources.schemas()?,
            ephemeral_resource_schemas: self.ephemerals.schemas()?,
            list_resource_schemas: self.lists.schemas()?,
            action_schemas: actions
                .map(|(name, schema)| (name, proto::ActionSchema { schema: Some(schema) }))
                .collect(),
            functions: self.signatures()?,
            diagnostics: Vec::new(),
            server_capabilities: Some(proto::ServerCapabilities {
                plan_destroy: true,
                get_provider_schema_optional: true,
                move_resource_state: true,
                generate_resource_config: true,
            }),
        })
    }
}

pub fn checked(owner: &str, block: Block) -> Result<proto::Schema, Diagnostic> {
    check(owner, &Shape::from(&block))?;
    Ok(block.into())
}

pub fn check(owner: &str, shape: &Shape) -> Result<(), Diagnostic> {
    let Some(names) = shape.dynamic_collection() else { return Ok(()) };
    let place = if names.is_empty() { owner.to_owned() } else { format!("{} of {owner}", names.join(".")) };
    Err(Diagnostic::error(
        "The provider's schema is invalid",
        format!(
            "In {place}, a list, set or map holds a dynamic type, where only the whole collection can be dynamic. \
             This is a bug in the provider; please report it."
        ),
    ))
}
