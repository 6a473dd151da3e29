//! A schema reduced to what encoding and decoding need.

use std::collections::BTreeMap;

use crate::{Attribute, AttributeType, Block, NestedBlock, Nesting, Presence, Type};

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Bool,
    Number,
    String,
    List(Box<Shape>),
    Set(Box<Shape>),
    Map(Box<Shape>),
    Object(BTreeMap<String, Field>),
    /// Only a dynamic value has this type.
    Tuple(Vec<Shape>),
    Dynamic,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub shape: Shape,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    /// Computed or deprecated, so a generated configuration must not set it.
    NotForConfig,
    WriteOnly,
    /// A collection of blocks: it is empty rather than null, and holds no nulls.
    Blocks,
}

impl Shape {
    pub fn object<'a>(fields: impl IntoIterator<Item = (&'a String, Shape)>) -> Self {
        let field = |(name, shape): (&String, _)| (name.clone(), Field { shape, role: Role::Ordinary });
        Self::Object(fields.into_iter().map(field).collect())
    }

    /// The place of a collection that holds something dynamic. Its elements could differ in type, which the CLI forbids.
    pub fn dynamic_collection(&self) -> Option<Vec<&str>> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => element.has_dynamic().then(Vec::new),
            Self::Object(fields) => fields
                .iter()
                .find_map(|(name, field)| Some([vec![name.as_str()], field.shape.dynamic_collection()?].concat())),
            _ => None,
        }
    }

    fn has_dynamic(&self) -> bool {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => element.has_dynamic(),
            Self::Object(fields) => fields.values().any(|field| field.shape.has_dynamic()),
            other => *other == Self::Dynamic,
        }
    }

    fn nested(self, nesting: Nesting) -> Self {
        match nesting {
            Nesting::Single => self,
            Nesting::List => Self::List(Box::new(self)),
            Nesting::Set => Self::Set(Box::new(self)),
            Nesting::Map => Self::Map(Box::new(self)),
        }
    }
}

impl From<&Block> for Shape {
    fn from(block: &Block) -> Self {
        Self::Object(block.attributes.iter().map(attribute_field).chain(block.blocks.iter().map(block_field)).collect())
    }
}

impl From<&Type> for Shape {
    fn from(ty: &Type) -> Self {
        match ty {
            _ if ty.is_dynamic() => Self::Dynamic,
            Type::Bool => Self::Bool,
            Type::Number => Self::Number,
            Type::String => Self::String,
            Type::List(element) => Self::List(Box::new(element.as_ref().into())),
            Type::Set(element) => Self::Set(Box::new(element.as_ref().into())),
            Type::Map(element) => Self::Map(Box::new(element.as_ref().into())),
            Type::Object(fields) => Self::object(fields.iter().map(|(name, ty)| (name, ty.into()))),
        }
    }
}

fn attribute_field(attribute: &Attribute) -> (String, Field) {
    let shape = match &attribute.ty {
        AttributeType::Plain(ty) => ty.into(),
        AttributeType::Nested(nesting, attributes) => {
            Shape::Object(attributes.iter().map(attribute_field).collect()).nested(*nesting)
        }
    };
    let role = match attribute.presence {
        _ if attribute.write_only => Role::WriteOnly,
        Presence::Required => Role::Ordinary,
        Presence::Computed => Role::NotForConfig,
        _ if attribute.deprecated => Role::NotForConfig,
        _ => Role::Ordinary,
    };
    (attribute.name.clone(), Field { shape, role })
}

fn block_field(nested: &NestedBlock) -> (String, Field) {
    let role = if nested.nesting == Nesting::Single { Role::Ordinary } else { Role::Blocks };
    (nested.name.clone(), Field { shape: Shape::from(&nested.block).nested(nested.nesting), role })
}
