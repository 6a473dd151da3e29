//! Identities, and the queries that return them.

use super::Service;
use crate::wire::{Purpose, Shape, proto, read_stored};
use crate::{Diagnostic, Diagnostics, Found, Provider, Type, Value};

fn shape(attribute: &str) -> Shape {
    Shape::from(&Type::Object([(attribute.to_owned(), Type::Number)].into()))
}

/// `None` while the attribute is not known.
pub fn of(attribute: Option<&str>, state: &Value) -> Option<proto::Identity> {
    let attribute = attribute?;
    let identity = Value::object([(attribute, state.get(attribute).as_int()?.into())]);
    Some(proto::Identity { value: Some(shape(attribute).encode(identity, Purpose::State, &mut Diagnostics::new())) })
}

/// The id to import, from an `import` block that gives either an id or an identity.
pub fn import_id(attribute: Option<&str>, request: &proto::ImportRequest) -> Result<String, Diagnostic> {
    let Some((attribute, identity)) = attribute.zip(request.identity.as_ref()) else { return Ok(request.id.clone()) };
    let number = shape(attribute).decode(identity.value.as_ref())?.get(attribute).as_int();
    Ok(number.map_or_else(|| request.id.clone(), |number| number.to_string()))
}

impl<P: Provider> Service<P> {
    pub(super) fn identity_schemas(&self) -> proto::IdentitySchemasResponse {
        let schema = |name: &str| {
            let attribute = proto::identity_schema::Attribute {
                name: name.to_owned(),
                r#type: br#""number""#.to_vec(),
                required_for_import: true,
            };
            proto::IdentitySchema { attributes: vec![attribute] }
        };
        let schemas =
            self.resources.handlers().filter_map(|(name, resource)| Some((name.clone(), schema(resource.identity()?))));
        proto::IdentitySchemasResponse { schemas: schemas.collect() }
    }

    pub(super) fn upgrade_identity(
        &self,
        request: &proto::UpgradeRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<proto::Identity>, Diagnostic> {
        let attribute = self.resources.get(&request.type_name)?.0.identity();
        let stored = read_stored(request.raw_state.as_ref())?;
        Ok(of(attribute, &shape(attribute.unwrap_or_default()).fit_stored(stored, diagnostics).0))
    }

    pub(super) fn validate_list(
        &self,
        request: &proto::ConfigRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let (list, shape) = self.lists.get(&request.type_name)?;
        list.validate(&shape.decode(request.config.as_ref())?, diagnostics);
        Ok(())
    }

    pub(super) async fn list(
        &self,
        request: &proto::ListRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<proto::ListEvent>, Diagnostic> {
        let ((list, arguments), (resource, shape)) =
            (self.lists.get(&request.type_name)?, self.resources.get(&request.type_name)?);
        let found = list.list(self.context()?, arguments.decode(request.config.as_ref())?, request.wants_state).await?;
        let event = |Found { name, value }| proto::ListEvent {
            identity: of(resource.identity(), &value),
            display_name: name,
            state: request.wants_state.then(|| shape.encode(value, Purpose::State, diagnostics)),
            diagnostics: Vec::new(),
        };
        let limit = usize::try_from(request.limit).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        Ok(found.into_iter().take(limit).map(event).collect())
    }
}
