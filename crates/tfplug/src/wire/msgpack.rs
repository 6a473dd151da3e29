//! Values in MessagePack, as the CLI's type system lays them out.
//!
//! The decoder descends only where a type does, and the JSON parser limits the depth of a dynamic value's type.
//! It allocates only for elements that it has read, whatever length a header claims.

use std::collections::BTreeMap;

use rmp::Marker;
use rmp::encode::{self, ByteBuf};

use super::conform::{LazyPath, parse_number};
use super::dynamic::{self, SentTypes};
use super::shape::Shape;
use super::type_json;
use crate::{Path, Value};

/// An extension of type 0 with one byte of padding.
const UNKNOWN: [u8; 3] = [0xd4, 0, 0];

/// Encodes a value that conforms to `shape`. [`dynamic::choose_type`] says how `like` is used.
pub fn encode(shape: &Shape, value: &Value, like: &[&SentTypes]) -> Vec<u8> {
    let mut out = ByteBuf::new();
    write_with_types(&mut out, shape, value, like, &Path::default);
    out.into_vec()
}

/// A dynamic value is a pair of its type and itself. No collection holds one, so only objects are searched.
fn write_with_types(out: &mut ByteBuf, shape: &Shape, value: &Value, like: &[&SentTypes], path: LazyPath) {
    match (shape, value) {
        (Shape::Dynamic, _) => {
            let ty = dynamic::choose_type(value, &path(), like);
            if ty != Shape::Dynamic {
                let _ = encode::write_array_len(out, 2);
                let _ = encode::write_bin(out, &type_json::encode(&ty));
            }
            write(out, value);
        }
        (Shape::Object(fields), Value::Object(_)) => {
            let _ = encode::write_map_len(out, fields.len() as u32);
            for (name, field) in fields {
                let _ = encode::write_str(out, name);
                write_with_types(out, &field.shape, value.get(name), like, &|| path().attribute(name));
            }
        }
        _ => write(out, value),
    }
}

/// Writing to memory cannot fail, and a message is far too small to overflow a 32-bit length.
fn write(out: &mut ByteBuf, value: &Value) {
    match value {
        Value::Null => drop(encode::write_nil(out)),
        Value::Unknown => out.as_mut_vec().extend(UNKNOWN),
        Value::Bool(flag) => drop(encode::write_bool(out, *flag)),
        Value::Int(number) => drop(encode::write_sint(out, *number)),
        // The CLI's numbers are wider than f64: only the decimal "0.1" is the 0.1 of a configuration.
        Value::Float(number) if number.is_finite() => drop(encode::write_str(out, &number.to_string())),
        Value::Float(number) => drop(encode::write_f64(out, *number)),
        Value::String(text) => drop(encode::write_str(out, text)),
        Value::List(items) => {
            let _ = encode::write_array_len(out, items.len() as u32);
            items.iter().for_each(|item| write(out, item));
        }
        Value::Object(fields) => {
            let _ = encode::write_map_len(out, fields.len() as u32);
            for (name, field) in fields {
                let _ = encode::write_str(out, name);
                write(out, field);
            }
        }
    }
}

/// An error names attributes, and never quotes a value.
pub fn decode(shape: &Shape, bytes: &[u8]) -> Result<(Value, SentTypes), String> {
    let mut reader = Reader { rest: bytes, types: SentTypes::default(), is_in_dynamic: false };
    let value = reader.value(shape, &Path::default)?;
    if reader.rest.is_empty() { Ok((value, reader.types)) } else { Err("bytes follow the value".to_owned()) }
}

struct Reader<'a> {
    rest: &'a [u8],
    types: SentTypes,
    is_in_dynamic: bool,
}

impl<'a> Reader<'a> {
    fn value(&mut self, shape: &Shape, path: LazyPath) -> Result<Value, String> {
        let marker = Marker::from_u8(*self.rest.first().ok_or_else(truncated)?);
        match (marker, shape) {
            (Marker::Null, _) => self.take(1).map(|_| Value::Null),
            (Marker::FixExt1 | Marker::FixExt2 | Marker::FixExt4 | Marker::FixExt8 | Marker::FixExt16, _)
            | (Marker::Ext8 | Marker::Ext16 | Marker::Ext32, _) => self.unknown(),
            (_, Shape::Bool) => rmp::decode::read_bool(&mut self.rest).map(Value::Bool).map_err(expected("a bool")),
            (_, Shape::Number) => self.number(marker),
            (_, Shape::String) => self.text().map(Value::from),
            (_, Shape::List(element) | Shape::Set(element)) => {
                let length = rmp::decode::read_array_len(&mut self.rest).map_err(expected("a list"))?;
                (0..length).map(|_| self.value(element, path)).collect::<Result<_, _>>().map(Value::List)
            }
            (_, Shape::Map(element)) => self.entries(|reader, _| reader.value(element, path)),
            (_, Shape::Object(fields)) => self.entries(|reader, name| {
                // The names within a dynamic value are the user's data.
                let is_data = reader.is_in_dynamic;
                let field = fields.get(name).ok_or_else(|| {
                    if is_data {
                        "an object does not fit its type".to_owned()
                    } else {
                        format!("the schema has no attribute {name:?}")
                    }
                })?;
                let value = reader.value(&field.shape, &|| path().attribute(name));
                value.map_err(|cause| if is_data { cause } else { format!("{name}: {cause}") })
            }),
            (_, Shape::Tuple(elements)) => {
                self.array_of(elements.len(), "a tuple")?;
                elements.iter().map(|element| self.value(element, path)).collect::<Result<_, _>>().map(Value::List)
            }
            (_, Shape::Dynamic) => self.dynamic(path),
        }
    }

    fn dynamic(&mut self, path: LazyPath) -> Result<Value, String> {
        // A value's own type leaves open only what is null or unknown. Holding it to that bounds the recursion.
        if self.is_in_dynamic {
            return Err("a known value has no type".to_owned());
        }
        self.array_of(2, "a type and a value")?;
        let length = rmp::decode::read_bin_len(&mut self.rest).map_err(expected("a type"))?;
        let ty = type_json::decode(self.take(length)?).ok_or("a type is invalid or nested too deeply")?;
        self.is_in_dynamic = true;
        let value = self.value(&ty, path)?;
        self.is_in_dynamic = false;
        self.types.record(path(), ty, &value);
        Ok(value)
    }

    fn array_of(&mut self, length: usize, what: &str) -> Result<(), String> {
        let found = rmp::decode::read_array_len(&mut self.rest).map_err(expected(what))?;
        if found as usize == length { Ok(()) } else { Err(format!("expected {what}")) }
    }

    /// Every extension is an unknown. Its payload only narrows down what the value may become.
    fn unknown(&mut self) -> Result<Value, String> {
        let extension = rmp::decode::read_ext_meta(&mut self.rest).map_err(|_| truncated())?;
        self.take(extension.size).map(|_| Value::Unknown)
    }

    fn number(&mut self, marker: Marker) -> Result<Value, String> {
        let number = match marker {
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => parse_number(self.text()?),
            Marker::F32 => rmp::decode::read_f32(&mut self.rest).ok().map(|number| f64::from(number).into()),
            Marker::F64 => rmp::decode::read_f64(&mut self.rest).ok().map(Value::from),
            Marker::U64 => rmp::decode::read_u64(&mut self.rest).ok().map(Value::from),
            _ => rmp::decode::read_int(&mut self.rest).ok().map(Value::Int),
        };
        number.ok_or_else(|| "expected a number".to_owned())
    }

    fn text(&mut self) -> Result<&'a str, String> {
        let length = rmp::decode::read_str_len(&mut self.rest).map_err(expected("a string"))?;
        str::from_utf8(self.take(length)?).map_err(expected("UTF-8"))
    }

    fn entries(&mut self, entry: impl Fn(&mut Self, &str) -> Result<Value, String>) -> Result<Value, String> {
        let length = rmp::decode::read_map_len(&mut self.rest).map_err(expected("an object"))?;
        let mut entries = BTreeMap::new();
        for _ in 0..length {
            let key = self.text()?;
            entries.insert(key.to_owned(), entry(self, key)?);
        }
        Ok(Value::Object(entries))
    }

    fn take(&mut self, length: u32) -> Result<&'a [u8], String> {
        self.rest.split_off(..length as usize).ok_or_else(truncated)
    }
}

fn expected<E>(what: &str) -> impl FnOnce(E) -> String {
    move |_| format!("expected {what}")
}

fn truncated() -> String {
    "the value is cut short".to_owned()
}
