//! Types in the JSON that schemas and dynamic values spell them in, such as `["list","string"]`.

use serde_json::{Value as Json, json};

use super::shape::Shape;
use crate::Value;

pub fn encode(shape: &Shape) -> Vec<u8> {
    to_json(shape).to_string().into_bytes()
}

fn to_json(shape: &Shape) -> Json {
    match shape {
        Shape::Bool => json!("bool"),
        Shape::Number => json!("number"),
        Shape::String => json!("string"),
        Shape::Dynamic => json!("dynamic"),
        Shape::List(element) => json!(["list", to_json(element)]),
        Shape::Set(element) => json!(["set", to_json(element)]),
        Shape::Map(element) => json!(["map", to_json(element)]),
        Shape::Tuple(elements) => json!(["tuple", elements.iter().map(to_json).collect::<Json>()]),
        Shape::Object(fields) => {
            json!([
                "object",
                fields.iter().map(|(name, field)| (name.as_str(), to_json(&field.shape))).collect::<Json>()
            ])
        }
    }
}

pub fn decode(bytes: &[u8]) -> Option<Shape> {
    from_value(&super::json::decode(bytes).ok()?)
}

pub fn from_value(spelling: &Value) -> Option<Shape> {
    // An object's third element lists its optional fields, which makes no difference to a value.
    Some(match (spelling.as_str().or(spelling.item(0).as_str())?, spelling.items().get(1)) {
        ("bool", None) => Shape::Bool,
        ("number", None) => Shape::Number,
        ("string", None) => Shape::String,
        ("dynamic", None) => Shape::Dynamic,
        ("list", Some(element)) => Shape::List(Box::new(from_value(element)?)),
        ("set", Some(element)) => Shape::Set(Box::new(from_value(element)?)),
        ("map", Some(element)) => Shape::Map(Box::new(from_value(element)?)),
        // Go writes an empty collection that it never allocated as null.
        ("tuple", Some(elements @ (Value::List(_) | Value::Null))) => {
            Shape::Tuple(elements.items().iter().map(from_value).collect::<Option<_>>()?)
        }
        ("object", Some(fields @ (Value::Object(_) | Value::Null))) => {
            Shape::object(fields.fields().map(|(name, ty)| Some((name, from_value(ty)?))).collect::<Option<Vec<_>>>()?)
        }
        _ => return None,
    })
}
