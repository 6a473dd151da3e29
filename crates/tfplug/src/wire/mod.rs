//! Conversions between the public types and the protocol's messages.

mod conform;
mod dynamic;
mod json;
mod messages;
mod msgpack;
pub mod private;
mod shape;
#[cfg(test)]
mod tests;
mod type_json;

pub use conform::Purpose;
pub use dynamic::SentTypes;
pub use shape::Shape;

use crate::{Diagnostic, Diagnostics, Value};

pub mod proto {
    tonic::include_proto!("tfplugin6");
}

pub mod controller {
    tonic::include_proto!("plugin");
}

/// Reads a state file's object as it stands, whatever schema it was written under.
pub fn read_stored(stored: Option<&proto::RawState>) -> Result<Value, Diagnostic> {
    json::decode_object(stored.map_or(&[], |stored| &stored.json)).map_err(|cause| {
        Diagnostic::error(
            "The provider cannot read this resource's state",
            format!(
                "The cause: {cause}. Restore the state from a backup, or remove the resource from it and import it."
            ),
        )
    })
}

impl Shape {
    /// Reads a value that the CLI sent. An absent one is null.
    pub fn decode(&self, sent: Option<&proto::DynamicValue>) -> Result<Value, Diagnostic> {
        self.decode_with_types(sent).map(|(value, _)| value)
    }

    /// Also returns the types of its dynamic parts, for [`Shape::encode_like`].
    pub fn decode_with_types(&self, sent: Option<&proto::DynamicValue>) -> Result<(Value, SentTypes), Diagnostic> {
        let decoded = match sent {
            Some(sent) if !sent.msgpack.is_empty() => msgpack::decode(self, &sent.msgpack),
            Some(sent) if !sent.json.is_empty() => {
                let decode = if matches!(self, Self::Object(_)) { json::decode_object } else { json::decode };
                let conformed = decode(&sent.json).map(|value| conform::conform_stored(self, value));
                conformed.map(|conformed| (conformed.value, conformed.types))
            }
            _ => Ok(Default::default()),
        };
        decoded.map_err(|cause| {
            Diagnostic::error(
                "The provider cannot read a value from the CLI",
                format!("The cause: {cause}. If the plan was saved with another release of the provider, plan again."),
            )
        })
    }

    /// Fits a state file's object. What no longer fits its attribute is left to the next refresh.
    pub fn fit_stored(&self, stored: Value, diagnostics: &mut Diagnostics) -> (Value, SentTypes) {
        let conformed = conform::conform_stored(self, stored);
        diagnostics.extend(conformed.misfits.iter().map(|path| {
            Diagnostic::warning(
                "A value in the state has the wrong type",
                format!("The stored value of {path} is treated as unset until a refresh or an apply replaces it."),
            )
        }));
        (conformed.value, conformed.types)
    }

    /// Encodes what a handler returned. A part of the wrong type is an error, but costs only that part.
    pub fn encode(&self, value: Value, purpose: Purpose, diagnostics: &mut Diagnostics) -> proto::DynamicValue {
        self.encode_like(&[], value, purpose, diagnostics)
    }

    /// Encodes it so that its dynamic parts keep the types that they have in `like`.
    pub fn encode_like(
        &self,
        like: &[&SentTypes],
        value: Value,
        purpose: Purpose,
        diagnostics: &mut Diagnostics,
    ) -> proto::DynamicValue {
        let conformed = conform::conform(self, value, purpose);
        diagnostics.extend(conformed.misfits.into_iter().map(|path| {
            let detail =
                format!("The value of {path} does not fit its type. This is a bug in the provider; please report it.");
            Diagnostic::error("The provider produced a value of the wrong type", detail).at(path)
        }));
        proto::DynamicValue { msgpack: msgpack::encode(self, &conformed.value, like), json: Vec::new() }
    }
}
