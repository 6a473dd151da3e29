//! A schema reduced to what encoding and decoding need.

use std::collections::BTreeMap;

use crate::{Attribute, AttributeType, Block, NestedBlock, Nesting, Presence, Type};

#[derive(Clone, Debug)]
pub enum Shape {
    Bool,
    Number,
    String,
    /// A list or a set.
    List(Box<Shape>),
    Map(Box<Shape>),
    Object(BTreeMap<String, Field>),
}

#[derive(Clone, Debug)]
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
    fn nested(self, nesting: Nesting) -> Self {
        match nesting {
            Nesting::Single => self,
            Nesting::List | Nesting::Set => Self::List(Box::new(self)),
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
        let field = |ty: &Type| Field { shape: ty.into(), role: Role::Ordinary };
        match ty {
            Type::Bool => Self::Bool,
            Type::Number => Self::Number,
            Type::String => Self::String,
            Type::List(element) | Type::Set(element) => Self::List(Box::new(element.as_ref().into())),
            Type::Map(element) => Self::Map(Box::new(element.as_ref().into())),
            Type::Object(fields) => Self::Object(fields.iter().map(|(name, ty)| (name.clone(), field(ty))).collect()),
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
