//! Between the values of a `body` and Proxmox's parameters and replies.

use pve::Params;
use serde_json::Value as Json;
use tfplug::Value;

pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Bool(flag) => Some(u8::from(*flag).to_string()),
        Value::Int(number) => Some(number.to_string()),
        Value::Float(number) => Some(number.to_string()),
        Value::String(text) => Some(text.clone()),
        _ => None,
    }
}

/// A scalar, or an object as a property string, in which a list is joined by `;`.
fn item(value: &Value) -> Option<String> {
    let field = |(name, field): (&String, &Value)| {
        let joined = || Some(field.items().iter().map(scalar).collect::<Option<Vec<_>>>()?.join(";"));
        let text = if matches!(field, Value::List(_)) { joined() } else { scalar(field) };
        text.filter(|text| !text.contains(',') && !name.contains([',', '='])).map(|text| format!("{name}={text}"))
    };
    match value {
        Value::Object(_) => {
            Some(value.fields().filter(|(_, field)| !field.is_null()).map(field).collect::<Option<Vec<_>>>()?.join(","))
        }
        _ => scalar(value),
    }
}

/// What is sent under one key: a list repeats it. `None` for a value that has no such form.
pub fn texts(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Null => Some(Vec::new()),
        Value::List(items) => items.iter().map(item).collect(),
        _ => item(value).map(|text| vec![text]),
    }
}

pub fn is_set(value: &Value) -> bool {
    texts(value).is_some_and(|texts| !texts.is_empty())
}

pub fn push(params: &mut Params, key: &str, value: &Value) {
    params.extend(texts(value).into_iter().flatten().map(|text| (key, text)));
}

/// A form in which order and separators count for nothing, as is usual in Proxmox.
pub fn meaning(value: &Value) -> String {
    let Some(texts) = texts(value) else { return format!("{value:?}") };
    let mut parts = Vec::from_iter(texts.iter().flat_map(|text| text.split([',', ';'])).map(str::trim));
    parts.retain(|part| !part.is_empty());
    parts.sort_unstable();
    parts.join(",")
}

/// The keys of a reply. One that is a bare value is filed under `value`, by which it is written too.
pub fn keys_of(reply: Json) -> Value {
    if reply.is_object() { reply.into() } else { Value::object([("value", reply.into())]) }
}
