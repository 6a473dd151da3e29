//! Fits a loosely built value to its schema, which the CLI insists on to the last field.

use std::collections::BTreeMap;

use super::dynamic::{self, SentTypes};
use super::shape::{Field, Role, Shape};
use crate::{Path, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Keeps unknowns, and drops write-only values.
    Plan,
    /// Drops both.
    State,
    /// Drops what a state does, and what a configuration should not set.
    GeneratedConfig,
}

pub struct Conformed {
    pub value: Value,
    /// Where a value could not be converted, and became null.
    pub misfits: Vec<Path>,
    /// The types that were stored with dynamic values.
    pub types: SentTypes,
}

pub fn conform(shape: &Shape, value: Value, purpose: Purpose) -> Conformed {
    Fitter { purpose, is_stored: false, misfits: Vec::new(), types: SentTypes::default() }.run(shape, value)
}

/// Fits a value that was read from JSON, in which each dynamic value is wrapped up with its type.
pub fn conform_stored(shape: &Shape, value: Value) -> Conformed {
    Fitter { purpose: Purpose::State, is_stored: true, misfits: Vec::new(), types: SentTypes::default() }
        .run(shape, value)
}

/// Reads a number in decimal, as the CLI sends one that 64 bits cannot hold exactly.
pub fn parse_number(text: &str) -> Option<Value> {
    let float = || text.parse::<f64>().ok().filter(|number| !number.is_nan()).map(Value::from);
    text.parse().ok().map(Value::Int).or_else(float)
}

/// Paths are built only for misfits and dynamic values, which are rare.
pub type LazyPath<'a> = &'a dyn Fn() -> Path;

struct Fitter {
    purpose: Purpose,
    is_stored: bool,
    misfits: Vec<Path>,
    types: SentTypes,
}

impl Fitter {
    fn run(mut self, shape: &Shape, value: Value) -> Conformed {
        let value = self.fit(shape, value, &Path::default);
        Conformed { value, misfits: self.misfits, types: self.types }
    }

    fn fit(&mut self, shape: &Shape, value: Value, path: LazyPath) -> Value {
        match (shape, value) {
            (_, Value::Unknown) if self.purpose == Purpose::Plan => Value::Unknown,
            (_, Value::Null | Value::Unknown) => Value::Null,
            (Shape::Dynamic, value) => match dynamic::stored_type(&value).filter(|_| self.is_stored) {
                Some(ty) => {
                    self.types.record(path(), ty, value.get("value"));
                    value.get("value").clone()
                }
                None => self.fit_any(value, path),
            },
            (Shape::List(element) | Shape::Set(element), Value::List(items)) => Value::list(
                items.into_iter().enumerate().map(|(index, item)| self.fit(element, item, &|| path().index(index))),
            ),
            (Shape::Map(element), Value::Object(entries)) => Value::object(entries.into_iter().map(|(key, entry)| {
                let entry = self.fit(element, entry, &|| path().key(&key));
                (key, entry)
            })),
            (Shape::Object(fields), Value::Object(mut given)) => Value::object(fields.iter().map(|(name, field)| {
                (name, self.fit_field(field, given.remove(name).unwrap_or_default(), &|| path().attribute(name)))
            })),
            // Older schemas have a block where newer ones have an object, and the reverse.
            (Shape::List(_) | Shape::Set(_), object @ Value::Object(_)) => self.fit(shape, Value::list([object]), path),
            (Shape::Object(_), Value::List(mut items)) if items.len() <= 1 => {
                self.fit(shape, items.pop().unwrap_or_default(), path)
            }
            (_, other) => convert_scalar(shape, other).unwrap_or_else(|| {
                self.misfits.push(path());
                Value::Null
            }),
        }
    }

    /// Within a dynamic value, only an unknown in a state and NaN are out of place.
    fn fit_any(&mut self, value: Value, path: LazyPath) -> Value {
        match value {
            Value::List(items) => Value::list(items.into_iter().map(|item| self.fit_any(item, path))),
            Value::Object(fields) => {
                Value::object(fields.into_iter().map(|(name, field)| (name, self.fit_any(field, path))))
            }
            Value::Unknown | Value::Float(_) => self.fit(&Shape::Number, value, path),
            other => other,
        }
    }

    fn fit_field(&mut self, field: &Field, value: Value, path: LazyPath) -> Value {
        match field.role {
            Role::WriteOnly => Value::Null,
            Role::NotForConfig if self.purpose == Purpose::GeneratedConfig => Value::Null,
            Role::Ordinary | Role::NotForConfig => self.fit(&field.shape, value, path),
            Role::Blocks => without_nulls(&field.shape, self.fit(&field.shape, value, path)),
        }
    }
}

fn without_nulls(shape: &Shape, blocks: Value) -> Value {
    match (shape, blocks) {
        (_, Value::List(items)) => Value::list(items.into_iter().filter(|item| !item.is_null())),
        (_, Value::Object(entries)) => Value::object(entries.into_iter().filter(|(_, entry)| !entry.is_null())),
        (Shape::Map(_), Value::Null) => Value::Object(BTreeMap::new()),
        (_, Value::Null) => Value::List(Vec::new()),
        (_, unknown) => unknown,
    }
}

fn convert_scalar(shape: &Shape, value: Value) -> Option<Value> {
    match (shape, value) {
        (_, Value::Float(number)) if number.is_nan() => None,
        (Shape::Bool, same @ Value::Bool(_))
        | (Shape::Number, same @ (Value::Int(_) | Value::Float(_)))
        | (Shape::String, same @ Value::String(_)) => Some(same),
        (_, Value::String(text)) if text.is_empty() => Some(Value::Null),
        (Shape::Number, Value::String(text)) => parse_number(&text),
        (Shape::Bool, Value::Int(number @ (0 | 1))) => Some((number == 1).into()),
        (Shape::Bool, Value::String(text)) => match text.as_str() {
            "true" | "1" => Some(true.into()),
            "false" | "0" => Some(false.into()),
            _ => None,
        },
        (Shape::String, Value::Bool(flag)) => Some(flag.to_string().into()),
        (Shape::String, Value::Int(number)) => Some(number.to_string().into()),
        (Shape::String, Value::Float(number)) => Some(number.to_string().into()),
        _ => None,
    }
}
