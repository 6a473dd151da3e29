//! Schemas, paths and diagnostics as protocol messages.

use serde_json::{Value as Json, json};

use super::proto::{self, attribute_path::step::Selector};
use crate::{Attribute, AttributeType, Block, Diagnostic, NestedBlock, Nesting, Path, Presence, Severity, Step, Type};

impl From<Diagnostic> for proto::Diagnostic {
    fn from(diagnostic: Diagnostic) -> Self {
        let severity = match diagnostic.severity {
            Severity::Error => proto::diagnostic::Severity::Error,
            Severity::Warning => proto::diagnostic::Severity::Warning,
        };
        Self {
            severity: severity.into(),
            summary: diagnostic.summary,
            detail: diagnostic.detail,
            attribute: diagnostic.path.filter(|path| !path.steps().is_empty()).map(Into::into),
        }
    }
}

impl From<Path> for proto::AttributePath {
    fn from(path: Path) -> Self {
        let selectors = path.steps().iter().map(|step| match step {
            Step::Attribute(name) => Selector::AttributeName(name.clone()),
            Step::Index(index) => Selector::ElementKeyInt(*index as i64),
            Step::Key(key) => Selector::ElementKeyString(key.clone()),
        });
        Self { steps: selectors.map(|selector| proto::attribute_path::Step { selector: Some(selector) }).collect() }
    }
}

impl From<Block> for proto::Schema {
    fn from(block: Block) -> Self {
        Self { block: Some(block.into()) }
    }
}

impl From<Block> for proto::Block {
    fn from(block: Block) -> Self {
        Self {
            attributes: block.attributes.into_iter().map(Into::into).collect(),
            block_types: block.blocks.into_iter().map(Into::into).collect(),
            description: block.description,
        }
    }
}

impl From<NestedBlock> for proto::NestedBlock {
    fn from(nested: NestedBlock) -> Self {
        Self {
            type_name: nested.name,
            block: Some(nested.block.into()),
            nesting: nesting_number(nested.nesting),
            min_items: nested.min_items as i64,
            max_items: nested.max_items as i64,
        }
    }
}

impl From<Attribute> for proto::Attribute {
    fn from(attribute: Attribute) -> Self {
        let (r#type, nested_type) = match attribute.ty {
            AttributeType::Plain(ty) => (type_json(&ty).to_string().into_bytes(), None),
            AttributeType::Nested(nesting, attributes) => {
                let attributes = attributes.into_iter().map(Into::into).collect();
                (Vec::new(), Some(proto::NestedType { attributes, nesting: nesting_number(nesting) }))
            }
        };
        Self {
            name: attribute.name,
            r#type,
            nested_type,
            description: attribute.description,
            required: attribute.presence == Presence::Required,
            optional: matches!(attribute.presence, Presence::Optional | Presence::OptionalComputed),
            computed: matches!(attribute.presence, Presence::Computed | Presence::OptionalComputed),
            sensitive: attribute.sensitive,
            deprecated: attribute.deprecated,
            write_only: attribute.write_only,
        }
    }
}

fn nesting_number(nesting: Nesting) -> i32 {
    i32::from(match nesting {
        Nesting::Single => proto::Nesting::Single,
        Nesting::List => proto::Nesting::List,
        Nesting::Set => proto::Nesting::Set,
        Nesting::Map => proto::Nesting::Map,
    })
}

fn type_json(ty: &Type) -> Json {
    match ty {
        Type::Bool => json!("bool"),
        Type::Number => json!("number"),
        Type::String => json!("string"),
        Type::List(element) => json!(["list", type_json(element)]),
        Type::Set(element) => json!(["set", type_json(element)]),
        Type::Map(element) => json!(["map", type_json(element)]),
        Type::Object(fields) => {
            json!(["object", fields.iter().map(|(name, ty)| (name.as_str(), type_json(ty))).collect::<Json>()])
        }
    }
}
