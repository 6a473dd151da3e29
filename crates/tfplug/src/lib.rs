#![doc = include_str!("../README.md")]
#![deny(missing_docs)]

mod action;
mod diagnostic;
mod function;
mod path;
mod provider;
mod schema;
mod server;
mod service;
mod value;
mod wire;

pub use action::{Action, Invocation};
pub use async_trait::async_trait;
pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use function::{Function, FunctionError, Parameter, Signature};
pub use path::{Path, Step};
pub use provider::{
    ByName, Change, DataSource, Ephemeral, Failure, Found, Instance, List, Plan, PlanRequest, Provider, Resource,
};
pub use schema::{Attribute, AttributeType, Block, NestedBlock, Nesting, Presence, Type};
pub use server::{launched_by_cli, serve};
pub use tokio_util::sync::CancellationToken;
pub use value::Value;
