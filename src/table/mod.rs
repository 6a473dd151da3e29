//! One declaration per attribute.
//!
//! A resource is a `&[Attr]`. Its schema, validation, plan, encoding and decoding all derive from that table, and
//! none of it does I/O:
//!
//! - [`read`] turns Proxmox's [`Keys`] into state, keeping the prior spelling of what has not changed.
//! - [`plan`] merges the configuration into the prior state. The [`Record`] says which paths the configuration owns.
//! - [`edits`] lists the keys that differ between two states.
//! - [`settle`] fills a plan's unknowns from what exists after the apply.

mod declare;
mod keys;
pub mod kind;
mod state;
#[cfg(test)]
mod tests;

pub use self::declare::attr::{
    Attr, Pve, Replace, Shape, attr, derived, field, find, identifier, key, local, shown, sub, toggle,
};
pub use self::declare::effect::{Effect, RootOnly, declared_at};
pub use self::declare::group::{Group, Slots, Syntax, block};
pub use self::declare::schema::schema;
pub use self::declare::spec::Spec;
pub use self::declare::validate::{validate, version_needs};
pub use self::keys::{AsKey, Keys, MASK, Place, text_of};
pub use self::kind::{Capacity, Kind, Pairs, Timestamp, text};
pub use self::state::arguments::{path_of_parameter, secrets_in};
pub use self::state::edit::{Edit, edits};
pub use self::state::generate::generate_config;
pub use self::state::handover::{keep_owned, with_settings};
pub use self::state::ignored::RawConfigs;
pub use self::state::listed::{agree, refuse_contradictions};
pub use self::state::plan::{Planned, Start, plan, without_unknowns};
pub use self::state::read::{read, settle, settle_new};
pub use self::state::record::{Origin, Record};
pub use self::state::transition::Transition;
pub use self::state::unforeseen::unforeseen_entry;
pub use self::state::write_only;
