//! Values in JSON, as state files hold them.

use serde_json::Value as Json;

use crate::Value;

/// The parser limits the nesting, and its errors give a position without quoting the text.
pub fn decode(bytes: &[u8]) -> Result<Value, String> {
    serde_json::from_slice::<Json>(bytes).map(Value::from).map_err(|error| format!("invalid JSON ({error})"))
}

pub fn decode_object(bytes: &[u8]) -> Result<Value, String> {
    match decode(bytes)? {
        value @ (Value::Object(_) | Value::Null) => Ok(value),
        _ => Err("the JSON is not an object".to_owned()),
    }
}

impl Value {
    /// The value as JSON, unless a part of it is unknown or not a finite number. `Value::from` is the way back.
    pub fn to_json(&self) -> Option<Json> {
        match self {
            Self::Null => Some(Json::Null),
            Self::Unknown => None,
            Self::Bool(flag) => Some((*flag).into()),
            Self::Int(number) => Some((*number).into()),
            Self::Float(number) => serde_json::Number::from_f64(*number).map(Json::Number),
            Self::String(text) => Some(text.as_str().into()),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Object(fields) => {
                fields.iter().map(|(name, field)| Some((name.as_str(), field.to_json()?))).collect()
            }
        }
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
