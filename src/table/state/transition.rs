//! The three values that describe one change.

use tfplug::Value;

use crate::table::Group;

/// A resource, or a part of one, as it was, as it is planned, and as the configuration has it.
#[derive(Clone, Copy)]
pub struct Transition<'a> {
    /// Null for what does not exist yet.
    pub prior: &'a Value,
    pub planned: &'a Value,
    pub config: &'a Value,
}

impl<'a> Transition<'a> {
    pub fn attribute(self, name: &str) -> Self {
        self.map(|object| object.get(name))
    }

    /// One entry of a block, wherever each of the three has it.
    pub fn entry(self, group: &Group, name: &str) -> Self {
        self.map(|entries| group.entry(entries, name))
    }

    pub fn is_changed(self) -> bool {
        self.prior != self.planned
    }

    fn map(self, part: impl Fn(&'a Value) -> &'a Value) -> Self {
        Self { prior: part(self.prior), planned: part(self.planned), config: part(self.config) }
    }
}
