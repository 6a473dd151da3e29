//! A server for the Terraform and OpenTofu plugin protocol, version 6.
//!
//! Implement [`Provider`] and its [`Resource`]s, and hand it to [`serve`]. They see [`Value`]s and
//! [`Path`]s, never protobuf.

mod diagnostic;
mod path;
mod provider;
mod schema;
mod server;
mod service;
mod value;
mod wire;

pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use path::{Path, Step};
pub use provider::{
    ByName, Change, DataSource, Ephemeral, Failure, Found, Instance, List, Plan, PlanRequest, Provider, Resource,
};
pub use schema::{Attribute, AttributeType, Block, NestedBlock, Nesting, Presence, Type};
pub use server::{launched_by_cli, serve};
pub use value::Value;
