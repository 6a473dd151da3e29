//! Reads values whose JSON type Proxmox does not keep to: any number may be a string, and a flag may be blank.
//!
//! The `as_*` functions take a [`Value`]. The others are for `#[serde(default, deserialize_with = "...")]`.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// A string, or a number or flag as Proxmox would write it.
pub fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(flag) => Some(u8::from(*flag).to_string()),
        _ => None,
    }
}

/// A finite number, or a string that holds one.
pub fn as_f64(value: &Value) -> Option<f64> {
    as_text(value)?.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// [`as_integer`] for an `i64`.
pub fn as_i64(value: &Value) -> Option<i64> {
    as_integer(value)
}

/// [`as_integer`] for a `u64`.
pub fn as_u64(value: &Value) -> Option<u64> {
    as_integer(value)
}

/// A whole number that fits `T`. Perl prints large ones like `1.2e+15`.
pub fn as_integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    let exact = as_text(value)?.trim().parse::<i128>().ok();
    let whole = exact.or_else(|| as_f64(value).filter(|number| number.fract() == 0.0).map(|number| number as i128))?;
    T::try_from(whole).ok()
}

/// A flag in any spelling that [`parse_bool`] takes.
pub fn as_bool(value: &Value) -> Option<bool> {
    parse_bool(&as_text(value)?)
}

/// Every spelling that a property string allows. Blank is Perl's false.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "on" | "yes" | "true" => Some(true),
        "" | "0" | "off" | "no" | "false" => Some(false),
        _ => None,
    }
}

/// A type that [`optional`] and [`required`] can read.
pub trait Lenient: Sized {
    /// Completes "expected ..." in an error.
    const EXPECTED: &'static str;
    /// The value, or `None` if it is of another type.
    fn read(value: &Value) -> Option<Self>;
}

macro_rules! read_with {
    ($function:ident, $expected:literal, $($type:ty),+) => {$(
        impl Lenient for $type {
            const EXPECTED: &'static str = $expected;
            fn read(value: &Value) -> Option<Self> {
                $function(value)
            }
        }
    )+};
}
read_with!(as_integer, "a whole number in range", u8, u16, u32, u64, usize, i32, i64);
read_with!(as_f64, "a number", f64);
read_with!(as_bool, "0 or 1", bool);
read_with!(as_text, "text", String);

/// Null is `None`, and so is a blank where a number belongs.
pub fn optional<'de, D: Deserializer<'de>, T: Lenient>(deserializer: D) -> Result<Option<T>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    match T::read(&value) {
        None if !value.is_null() && value != "" => Err(D::Error::custom(format!("expected {}", T::EXPECTED))),
        read => Ok(read),
    }
}

/// Null and a blank are errors.
pub fn required<'de, D: Deserializer<'de>, T: Lenient>(deserializer: D) -> Result<T, D::Error> {
    optional(deserializer)?.ok_or_else(|| D::Error::custom(format!("expected {}", T::EXPECTED)))
}

/// Null is false.
pub fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(optional(deserializer)?.unwrap_or_default())
}

/// Null is empty.
pub fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(optional(deserializer)?.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn odd_spellings_are_read() {
        assert_eq!(as_u64(&json!("1.2e+15")), Some(1_200_000_000_000_000));
        assert_eq!(as_u64(&json!(4.0)), Some(4));
        assert_eq!(as_bool(&json!("")), Some(false));
        assert_eq!(optional::<_, u32>(json!("")).unwrap(), None);
        for not_a_count in [json!("1.5"), json!(-1), json!("1e99"), json!("NaN"), json!([1])] {
            assert!(optional::<_, u64>(not_a_count).is_err());
        }
    }

    proptest! {
        #[test]
        fn a_number_and_its_string_read_alike(number: i64) {
            prop_assert_eq!(as_i64(&json!(number)), Some(number));
            prop_assert_eq!(as_i64(&json!(number.to_string())), Some(number));
        }
    }
}
