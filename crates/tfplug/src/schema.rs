//! The shape of a provider's, resource's or data source's configuration and state.

use std::collections::BTreeMap;

/// The type of an attribute, a parameter or a result. [`Type::dynamic`] stands for any type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// `true` or `false`.
    Bool,
    /// A number, whole or not.
    Number,
    /// Text.
    String,
    /// Elements of one type, in order.
    List(Box<Type>),
    /// Distinct elements of one type, in no order.
    Set(Box<Type>),
    /// Values of one type, under keys that the user chooses.
    Map(Box<Type>),
    /// Fields with fixed names, each of its own type.
    Object(BTreeMap<String, Type>),
}

/// `Type` is matched exhaustively by its users, so it can gain no variant. An object with only this
/// field, which no configuration can name, stands for the dynamic type.
const DYNAMIC_FIELD: &str = "\0dynamic";

impl Type {
    /// Any type: each value brings its own, like a variable of type `any`.
    ///
    /// It may be the type of a field of an object or of a single block, but cannot stand anywhere
    /// within a list, set or map. Make the whole collection dynamic instead.
    ///
    /// A `match` sees it as a [`Type::Object`], so ask [`Type::is_dynamic`] first.
    pub fn dynamic() -> Self {
        Self::Object([(DYNAMIC_FIELD.to_owned(), Self::Bool)].into())
    }

    /// Whether this is [`Type::dynamic`].
    pub fn is_dynamic(&self) -> bool {
        matches!(self, Self::Object(fields) if fields.contains_key(DYNAMIC_FIELD))
    }
}

/// What may stand between a pair of braces in a configuration.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// What the block is for, as editors and generated documentation show it.
    pub description: String,
    /// What is written `name = value`, and what the provider computes.
    pub attributes: Vec<Attribute>,
    /// What is written `name { ... }`.
    pub blocks: Vec<NestedBlock>,
}

/// A named value in a block.
#[derive(Clone, Debug)]
pub struct Attribute {
    /// The name in the configuration, in lower case with underscores.
    pub name: String,
    /// What it can hold.
    pub ty: AttributeType,
    /// What it means, as editors and generated documentation show it.
    pub description: String,
    /// Who sets it.
    pub presence: Presence,
    /// The CLI hides the value in its output, but still saves it in plan and state.
    pub sensitive: bool,
    /// Marks it as on its way out, and keeps it out of generated configuration.
    pub deprecated: bool,
    /// Handlers see the value in the configuration, and it is null in every plan and state.
    pub write_only: bool,
}

impl Attribute {
    /// An attribute of a plain type that is neither sensitive, deprecated nor write-only.
    pub fn new(name: impl Into<String>, ty: Type, presence: Presence, description: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ty: AttributeType::Plain(ty),
            description: description.into(),
            presence,
            sensitive: false,
            deprecated: false,
            write_only: false,
        }
    }
}

/// What an attribute can hold.
#[derive(Clone, Debug)]
pub enum AttributeType {
    /// A value to which the attribute's flags apply as a whole.
    Plain(Type),
    /// Objects whose attributes have flags of their own.
    Nested(Nesting, Vec<Attribute>),
}

/// Who sets an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// The configuration must.
    Required,
    /// The configuration may. Otherwise it is null.
    Optional,
    /// Only the provider does.
    Computed,
    /// The configuration may. Otherwise the provider does.
    OptionalComputed,
}

/// A kind of block within another block.
#[derive(Clone, Debug)]
pub struct NestedBlock {
    /// The word before its opening brace.
    pub name: String,
    /// How its occurrences are gathered into one value.
    pub nesting: Nesting,
    /// What each occurrence holds.
    pub block: Block,
    /// How many the configuration must have.
    pub min_items: usize,
    /// How many it may have, or zero for no limit.
    pub max_items: usize,
}

/// How nested blocks or objects are gathered into one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    /// One object, or null.
    Single,
    /// Objects in the order written.
    List,
    /// Distinct objects in no order.
    Set,
    /// Objects by label or key.
    Map,
}
