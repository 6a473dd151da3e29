//! The inside of the Ferrox binary. It is a library only so that the tests can reach it, and is no public interface.
//!
//! `docs/architecture.md` describes the layers.

#![doc(hidden)]

pub mod cli;
pub mod context;
pub mod engine;
pub mod provider;
pub mod report;
pub mod resources;
pub mod table;
pub mod upcoming;

pub use resources::access;
