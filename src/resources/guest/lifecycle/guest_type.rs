//! What a type of guest adds to its [`Model`] that needs the cluster.

use async_trait::async_trait;
use tfplug::{Diagnostics, Value};

use crate::context::Context;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::model::{Model, Proposal};
use crate::table::Record;

#[async_trait]
pub trait GuestType: Model {
    /// Adds to a plan what needs the cluster or the other resources, such as warnings.
    async fn review(&self, _context: &Context, _proposal: Proposal<'_>, _diagnostics: &mut Diagnostics) {}

    /// Fills in the state's addresses.
    async fn observe(
        &self,
        _context: &Context,
        _query: AddressQuery<'_>,
        _state: &mut Value,
        _diagnostics: &mut Diagnostics,
    ) {
    }
}

/// A guest whose addresses are wanted.
pub struct AddressQuery<'a> {
    pub live: &'a Live,
    pub record: &'a Record,
    /// Holds the addresses that were last known.
    pub prior: &'a Value,
    /// Whether the guest has just booted or had its networking changed.
    pub should_wait: bool,
    pub has_booted: bool,
}
