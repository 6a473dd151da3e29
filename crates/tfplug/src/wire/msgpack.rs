//! Values in MessagePack, as the CLI's type system lays them out.
//!
//! The decoder descends only where the schema does, so the schema's depth is its nesting limit,
//! and it allocates only for elements that it has read, whatever length a header claims.

use std::collections::BTreeMap;

use rmp::Marker;
use rmp::encode::{self, ByteBuf};

use super::conform::parse_number;
use super::shape::Shape;
use crate::Value;

/// An extension of type 0 with one byte of padding.
const UNKNOWN: [u8; 3] = [0xd4, 0, 0];

pub fn encode(value: &Value) -> Vec<u8> {
    let mut out = ByteBuf::new();
    write(&mut out, value);
    out.into_vec()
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
pub fn decode(shape: &Shape, bytes: &[u8]) -> Result<Value, String> {
    let mut reader = Reader { rest: bytes };
    let value = reader.value(shape)?;
    if reader.rest.is_empty() { Ok(value) } else { Err("bytes follow the value".to_owned()) }
}

struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    fn value(&mut self, shape: &Shape) -> Result<Value, String> {
        let marker = Marker::from_u8(*self.rest.first().ok_or_else(truncated)?);
        match (marker, shape) {
            (Marker::Null, _) => self.take(1).map(|_| Value::Null),
            (Marker::FixExt1 | Marker::FixExt2 | Marker::FixExt4 | Marker::FixExt8 | Marker::FixExt16, _)
            | (Marker::Ext8 | Marker::Ext16 | Marker::Ext32, _) => self.unknown(),
            (_, Shape::Bool) => rmp::decode::read_bool(&mut self.rest).map(Value::Bool).map_err(expected("a bool")),
            (_, Shape::Number) => self.number(marker),
            (_, Shape::String) => self.text().map(Value::from),
            (_, Shape::List(element)) => {
                let length = rmp::decode::read_array_len(&mut self.rest).map_err(expected("a list"))?;
                (0..length).map(|_| self.value(element)).collect::<Result<_, _>>().map(Value::List)
            }
            (_, Shape::Map(element)) => self.entries(|reader, _| reader.value(element)),
            (_, Shape::Object(fields)) => self.entries(|reader, name| {
                let field = fields.get(name).ok_or_else(|| format!("the schema has no attribute {name:?}"))?;
                reader.value(&field.shape).map_err(|cause| format!("{name}: {cause}"))
            }),
        }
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
