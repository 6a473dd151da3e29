//! What a table says, and the schema and the validation that follow from it.

pub mod attr;
pub mod effect;
pub mod group;
pub mod schema;
pub mod spec;
pub mod validate;
