//! The types of dynamic values.
//!
//! A [`Value`] does not tell a list from a set or a tuple, nor a map from an object, and its nulls
//! and unknowns have no type. The CLI compares all of that. So the types that come with a request
//! are kept beside its values, and the reply reuses them wherever they still fit.

use super::shape::Shape;
use super::type_json;
use crate::{Path, Value};

/// The dynamic parts of one value from the CLI, each with its type.
#[derive(Debug, Default)]
pub struct SentTypes(Vec<(Path, Shape, Value)>);

impl SentTypes {
    pub fn record(&mut self, path: Path, ty: Shape, value: &Value) {
        self.0.push((path, ty, value.clone()));
    }

    fn at(&self, path: &Path) -> Option<(&Shape, &Value)> {
        self.0.iter().find(|(place, ..)| place == path).map(|(_, ty, value)| (ty, value))
    }
}

/// The type in a state file's `{"type": ..., "value": ...}`, if `stored` is such an object.
pub fn stored_type(stored: &Value) -> Option<Shape> {
    let is_pair = stored.fields().map(|(name, _)| name).eq(["type", "value"]);
    is_pair.then(|| type_json::from_value(stored.get("type")))?
}

/// The type of the first of `like` that holds this very value at `path`. Otherwise, as much of the
/// first one's type as fits.
pub fn choose_type(value: &Value, path: &Path, like: &[&SentTypes]) -> Shape {
    let first = like.first().and_then(|types| types.at(path));
    let is_same = |(_, sent): &(&Shape, &Value)| *sent == value;
    let model = match value {
        // The CLI accepts no null but the configuration's, and an unknown may become anything.
        Value::Null | Value::Unknown => first.filter(is_same),
        _ => like.iter().filter_map(|types| types.at(path)).find(is_same).or(first),
    };
    type_of(value, model.map_or(&Shape::Dynamic, |(ty, _)| ty))
}

/// Where the model does not fit, a value has the type that `jsondecode` would give it.
fn type_of(value: &Value, model: &Shape) -> Shape {
    let fits = |part: &Value, element: &Shape| type_of(part, element) == *element;
    match (value, model) {
        (Value::Null | Value::Unknown, _) => model.clone(),
        (Value::Bool(_), _) => Shape::Bool,
        (Value::Int(_) | Value::Float(_), _) => Shape::Number,
        (Value::String(_), _) => Shape::String,
        (Value::List(items), Shape::List(element) | Shape::Set(element))
            if items.iter().all(|item| fits(item, element)) =>
        {
            model.clone()
        }
        (Value::Object(entries), Shape::Map(element)) if entries.values().all(|entry| fits(entry, element)) => {
            model.clone()
        }
        (Value::List(items), _) => {
            let models = if let Shape::Tuple(models) = model { &models[..] } else { &[] };
            let element = |(index, item)| type_of(item, models.get::<usize>(index).unwrap_or(&Shape::Dynamic));
            Shape::Tuple(items.iter().enumerate().map(element).collect())
        }
        (Value::Object(fields), _) => Shape::object(fields.iter().map(|(name, field)| {
            let model = if let Shape::Object(models) = model { models.get(name) } else { None };
            (name, type_of(field, model.map_or(&Shape::Dynamic, |model| &model.shape)))
        })),
    }
}
