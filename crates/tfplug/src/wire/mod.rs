//! Conversions between the public types and the protocol's messages.

mod conform;
mod json;
mod messages;
mod msgpack;
pub mod private;
mod shape;
#[cfg(test)]
mod tests;

pub use conform::Purpose;
pub use shape::Shape;

use crate::{Diagnostic, Diagnostics, Value};

pub mod proto {
    tonic::include_proto!("tfplugin6");
}

pub mod controller {
    tonic::include_proto!("plugin");
}

impl Shape {
    /// Reads a value that the CLI sent. An absent one is null.
    pub fn decode(&self, sent: Option<&proto::DynamicValue>) -> Result<Value, Diagnostic> {
        let decoded = match sent {
            Some(sent) if !sent.msgpack.is_empty() => msgpack::decode(self, &sent.msgpack),
            Some(sent) if !sent.json.is_empty() => json::decode(self, &sent.json).map(|conformed| conformed.value),
            _ => Ok(Value::Null),
        };
        decoded.map_err(|cause| {
            Diagnostic::error(
                "The provider cannot read a value from the CLI",
                format!("The cause: {cause}. If the plan was saved with another release of the provider, plan again."),
            )
        })
    }

    /// Reads a state file's object. What no longer fits its attribute is left to the next refresh.
    pub fn upgrade(
        &self,
        stored: Option<&proto::RawState>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Value, Diagnostic> {
        let conformed = json::decode(self, stored.map_or(&[], |stored| &stored.json)).map_err(|cause| {
            Diagnostic::error(
                "The provider cannot read this resource's state",
                format!(
                    "The cause: {cause}. Restore the state from a backup, or remove the resource from it and import it."
                ),
            )
        })?;
        diagnostics.extend(conformed.misfits.iter().map(|path| {
            Diagnostic::warning(
                "A value in the state has the wrong type",
                format!("The stored value of {path} is treated as unset until a refresh or an apply replaces it."),
            )
        }));
        Ok(conformed.value)
    }

    /// Encodes what a handler returned. A part of the wrong type is an error, but costs only that part.
    pub fn encode(&self, value: Value, purpose: Purpose, diagnostics: &mut Diagnostics) -> proto::DynamicValue {
        let conformed = conform::conform(self, value, purpose);
        diagnostics.extend(conformed.misfits.into_iter().map(|path| {
            let detail =
                format!("The value of {path} does not fit its type. This is a bug in the provider; please report it.");
            Diagnostic::error("The provider produced a value of the wrong type", detail).at(path)
        }));
        proto::DynamicValue { msgpack: msgpack::encode(&conformed.value), json: Vec::new() }
    }
}
