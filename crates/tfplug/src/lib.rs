//! A server for the Terraform and OpenTofu plugin protocol, version 6.
//!
//! Implement [`Provider`] and its [`Resource`]s. They see [`Value`]s and [`Path`]s, never protobuf.

mod diagnostic;
mod path;
mod provider;
mod schema;
mod value;

pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use path::{Path, Step};
pub use provider::{Change, DataSource, Failure, Instance, Plan, PlanRequest, Provider, Resource};
pub use schema::{Attribute, AttributeType, Block, NestedBlock, Nesting, Presence, Type};
pub use value::Value;
