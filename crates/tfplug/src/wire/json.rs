//! Values in JSON, as state files hold them.

use serde_json::Value as Json;

use super::conform::{Conformed, Purpose, conform};
use super::shape::Shape;
use crate::Value;

/// The parser limits the nesting, and its errors give a position without quoting the text.
pub fn decode(shape: &Shape, bytes: &[u8]) -> Result<Conformed, String> {
    match serde_json::from_slice(bytes).map_err(|error| format!("invalid JSON ({error})"))? {
        json @ (Json::Object(_) | Json::Null) => Ok(conform(shape, json.into(), Purpose::State)),
        _ => Err("the JSON is not an object".to_owned()),
    }
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => flag.into(),
            Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Self::Int),
            Json::String(text) => text.into(),
            Json::Array(items) => Self::list(items),
            Json::Object(fields) => Self::object(fields.into_iter().map(|(name, field)| (name, field.into()))),
        }
    }
}
