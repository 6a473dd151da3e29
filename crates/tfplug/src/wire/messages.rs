//! Schemas, signatures, paths and diagnostics as protocol messages.

use super::proto::{self, attribute_path::step::Selector};
use super::type_json;
use crate::{
    Attribute, AttributeType, Block, Diagnostic, NestedBlock, Nesting, Parameter, Path, Presence, Severity, Signature,
    Step, Type,
};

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
        Self { version: 0, block: Some(block.into()) }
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
            AttributeType::Plain(ty) => (type_bytes(&ty), None),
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

impl From<Signature> for proto::Function {
    fn from(signature: Signature) -> Self {
        Self {
            parameters: signature.parameters.into_iter().map(Into::into).collect(),
            variadic: signature.variadic.map(Into::into),
            result: Some(proto::ResultType { r#type: type_bytes(&signature.result) }),
            description: signature.description,
        }
    }
}

impl From<Parameter> for proto::Parameter {
    fn from(parameter: Parameter) -> Self {
        Self {
            name: parameter.name,
            r#type: type_bytes(&parameter.ty),
            allows_null: parameter.allows_null,
            allows_unknown: parameter.allows_unknown,
            description: parameter.description,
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

fn type_bytes(ty: &Type) -> Vec<u8> {
    type_json::encode(&ty.into())
}
