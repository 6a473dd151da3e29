//! Values of configuration, plan and state.

use std::collections::BTreeMap;

/// A value whose type is given by the schema beside it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// Not set.
    #[default]
    Null,
    /// Known after apply.
    Unknown,
    /// `true` or `false`.
    Bool(bool),
    /// A whole number that fits 64 bits.
    Int(i64),
    /// A number that is not an `Int`. Build it with `Value::from`, so that equal numbers compare equal.
    Float(f64),
    /// Text.
    String(String),
    /// A list, a set or a tuple.
    List(Vec<Value>),
    /// An object or a map.
    Object(BTreeMap<String, Value>),
}

impl Value {
    /// An object or a map, from its names and values.
    pub fn object<K: Into<String>>(fields: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Object(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    /// A list, a set or a tuple, from its elements.
    pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// Whether the value is not set. An unknown is not null, though it may turn out to be.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether the value as a whole is unknown. [`Value::has_unknown`] also looks at its parts.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
    }

    /// Whether this value or any part of it is unknown.
    pub fn has_unknown(&self) -> bool {
        match self {
            Self::Unknown => true,
            Self::List(items) => items.iter().any(Self::has_unknown),
            Self::Object(fields) => fields.values().any(Self::has_unknown),
            _ => false,
        }
    }

    /// The flag, if this is a known bool.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    /// Whether this is `true`, rather than false, null or unknown.
    pub fn is_true(&self) -> bool {
        self.as_bool() == Some(true)
    }

    /// The number, if it is known and whole.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    /// Any known number, rounded to the nearest `f64`.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    /// The text, if this is a known string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The string, unless it is empty: modules pass `""` to mean "unset".
    pub fn as_text(&self) -> Option<&str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    /// The elements of a list; none for any other value.
    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// The fields of an object or map; none for any other value.
    pub fn fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        match self {
            Self::Object(fields) => Some(fields),
            _ => None,
        }
        .into_iter()
        .flatten()
    }

    /// A field. Every field of an unknown is unknown, and a missing one is null.
    pub fn get(&self, name: &str) -> &Value {
        match self {
            Self::Object(fields) => fields.get(name).unwrap_or(&Self::Null),
            Self::Unknown => self,
            _ => &Self::Null,
        }
    }

    /// An element. Every element of an unknown is unknown, and a missing one is null.
    pub fn item(&self, index: usize) -> &Value {
        match self {
            Self::Unknown => self,
            _ => self.items().get(index).unwrap_or(&Self::Null),
        }
    }

    /// Follows dotted names, stepping into the first element of each list on the way: `at("cpu.cores")`.
    pub fn at(&self, dotted: &str) -> &Value {
        dotted.split('.').fold(self, |value, name| match value {
            Self::List(_) => value.item(0).get(name),
            _ => value.get(name),
        })
    }

    /// A field to change in place, if this is an object or a map that has it.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        match self {
            Self::Object(fields) => fields.get_mut(name),
            _ => None,
        }
    }

    /// The elements of a list to change in place; none for any other value.
    pub fn items_mut(&mut self) -> &mut [Value] {
        match self {
            Self::List(items) => items,
            _ => &mut [],
        }
    }

    /// Sets a field. A value that was not an object becomes one.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        match self {
            Self::Object(fields) => drop(fields.insert(name.to_owned(), value.into())),
            _ => *self = Self::object([(name, value.into())]),
        }
    }

    /// This value, or `fallback` if it is null.
    pub fn or<'a>(&'a self, fallback: &'a Value) -> &'a Value {
        if self.is_null() { fallback } else { self }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Self {
        Self::Int(number.into())
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        i64::try_from(number).map_or(Self::Float(number as f64), Self::Int)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        let is_whole = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
        if is_whole { Self::Int(number as i64) } else { Self::Float(number) }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
