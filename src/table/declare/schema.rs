//! A table as the schema that the CLI sees.

use tfplug::{Attribute, AttributeType, Block, NestedBlock, Nesting, Presence, Type};

use crate::table::{Attr, Shape, Syntax};

pub fn schema(attrs: &[Attr], description: &str) -> Block {
    Block {
        description: description.to_owned(),
        attributes: attrs.iter().filter(|attr| nested_block_form(attr).is_none()).map(attribute).collect(),
        blocks: attrs.iter().filter_map(nested_block).collect(),
    }
}

fn nested_block_form(attr: &Attr) -> Option<Nesting> {
    match attr.group()?.syntax {
        Syntax::Blocks | Syntax::UnorderedBlocks => Some(Nesting::List),
        Syntax::BlockSet => Some(Nesting::Set),
        Syntax::SingleBlock => Some(Nesting::Single),
        _ => None,
    }
}

fn nested_block(attr: &Attr) -> Option<NestedBlock> {
    let (group, nesting) = (attr.group()?, nested_block_form(attr)?);
    Some(NestedBlock {
        name: attr.name.to_owned(),
        nesting,
        block: schema(group.attrs, &attr.description()),
        min_items: usize::from(attr.presence == Presence::Required),
        max_items: if nesting == Nesting::Single { 0 } else { group.max_items },
    })
}

fn attribute(attr: &Attr) -> Attribute {
    let ty = match attr.shape {
        Shape::Group(group) if !matches!(group.syntax, Syntax::AttributeAsBlocks | Syntax::PlainSet) => {
            let nesting = match group.syntax {
                Syntax::Object => Nesting::Single,
                Syntax::Map => Nesting::Map,
                Syntax::Set | Syntax::BlockSet => Nesting::Set,
                _ => Nesting::List,
            };
            AttributeType::Nested(nesting, group.attrs.iter().map(attribute).collect())
        }
        _ => AttributeType::Plain(plain_type(attr)),
    };
    Attribute {
        name: attr.name.to_owned(),
        ty,
        description: attr.description(),
        presence: attr.presence,
        sensitive: attr.is_sensitive,
        deprecated: attr.deprecation.is_some(),
        write_only: attr.is_write_only,
    }
}

fn plain_type(attr: &Attr) -> Type {
    match attr.shape {
        Shape::Leaf(kind, _) => kind.wire(),
        Shape::Group(group) => {
            let fields = group.attrs.iter().map(|attr| (attr.name.to_owned(), plain_type(attr)));
            let entry = Box::new(Type::Object(fields.collect()));
            if group.syntax == Syntax::PlainSet { Type::Set(entry) } else { Type::List(entry) }
        }
    }
}
