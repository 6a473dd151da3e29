//! One declaration per attribute.
//!
//! A resource is a `&[Attr]`. Its schema, validation, plan, encoding and decoding all derive from that table, and
//! none of it does I/O:
//!
//! - [`read`] turns Proxmox's [`Keys`] into state, keeping the prior spelling of what has not changed.
//! - [`plan`] merges the configuration into the prior state. The [`Record`] says which paths the configuration owns.
//! - [`edits`] lists the keys that differ between two states.
//! - [`settle`] fills a plan's unknowns from what exists after the apply.

mod attr;
mod edit;
mod generate;
mod group;
mod handover;
mod keys;
pub mod kind;
mod listed;
mod pairs;
mod plan;
mod read;
mod record;
mod schema;
#[cfg(test)]
mod tests;
pub mod text;
mod units;
mod validate;
mod write_only;

pub use attr::{Attr, Pve, Replace, Shape, attr, derived, field, find, identifier, key, local, shown, sub, toggle};
pub use edit::{Edit, edits};
pub use generate::generate_config;
pub use group::{Group, Slots, Syntax, block};
pub use handover::{keep_owned, with_settings};
pub use keys::{Keys, MASK, Place, text_of};
pub use kind::Kind;
pub use listed::{agree, refuse_contradictions};
pub use pairs::Pairs;
pub use plan::{Planned, Start, plan};
pub use read::{read, settle, settle_new};
pub use record::{Origin, Record};
pub use schema::schema;
pub use units::{Capacity, Timestamp};
pub use validate::{validate, version_needs};
pub use write_only::write_only_edits;
