//! Maps that Proxmox keeps under one key.

use tfplug::{Type, Value};

use crate::table::Kind;

/// A map under one key: `Pairs(&Text, '=', ',')` is `a=1,b=2`. A null value is its name alone.
pub struct Pairs(pub &'static dyn Kind, pub char, pub char);

impl Kind for Pairs {
    fn wire(&self) -> Type {
        Type::Map(Box::new(self.0.wire()))
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        let Self(kind, assign, separator) = *self;
        for (name, item) in value.fields() {
            let spills = kind.encode(item).is_some_and(|text| text.contains(separator));
            if name.is_empty() || name.contains([assign, separator]) || spills {
                return Err(format!(
                    "a map with no {separator:?} in it, whose keys are not empty and have no {assign:?}"
                ));
            }
            if !item.is_null() {
                kind.check(item).map_err(|each| format!("a map in which each value is {each}"))?;
            }
        }
        Ok(())
    }

    fn encode(&self, value: &Value) -> Option<String> {
        let pair = |(name, item): (&String, &Value)| match item {
            Value::Null => name.clone(),
            _ => format!("{name}{}{}", self.1, self.0.encode(item).unwrap_or_default()),
        };
        Some(value.fields().map(pair).collect::<Vec<_>>().join(&self.2.to_string())).filter(|text| !text.is_empty())
    }

    fn decode(&self, text: &str) -> Option<Value> {
        let pair = |pair: &str| match pair.split_once(self.1) {
            Some((name, item)) => (name.to_owned(), self.0.decode(item).unwrap_or_default()),
            None => (pair.to_owned(), Value::Null),
        };
        Some(Value::object(text.split(self.2).filter(|pair| !pair.is_empty()).map(pair)))
    }

    fn limits(&self) -> Option<String> {
        self.0.limits().map(|each| format!("a map in which each value is {each}"))
    }
}
