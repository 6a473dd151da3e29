//! The ways in which content gets to a node.

pub mod fetch;
pub mod send;
pub mod source;
