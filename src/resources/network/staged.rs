//! Whether what is staged for an interface is its resource's doing, or someone else's.

use tfplug::Value;

use super::UNRELOADED;
use crate::table::{Attr, Origin, Record};

/// What a resource asks for.
pub struct Wanted<'a> {
    pub attrs: &'static [Attr],
    /// As it was before this run.
    pub record: &'a Record,
    pub config: &'a Value,
    pub planned: &'a Value,
}

impl Wanted<'_> {
    /// Whether the resource accounts for the staged change of each key. `staged` is the interface with those changes.
    ///
    /// Agreeing with the plan is not enough: a plan repeats what the configuration leaves alone, staged or not.
    pub fn accounts_for<'k>(&self, keys: impl IntoIterator<Item = &'k str>, staged: &Value) -> bool {
        let may_be_our_edit = self.record.notes.contains_key(UNRELOADED);
        keys.into_iter().all(|key| {
            let has_key = |attr: &&Attr| attr.place("").is_some_and(|place| place.key.replace('-', "_") == key);
            self.attrs.iter().find(has_key).is_some_and(|attr| {
                let (staged, planned) = (staged.get(attr.name), self.planned.get(attr.name));
                if self.governs(attr) {
                    may_be_our_edit || attr.same(staged, planned)
                } else {
                    may_be_our_edit && attr.same(staged, &attr.default_value())
                }
            })
        })
    }

    fn governs(&self, attr: &Attr) -> bool {
        attr.is_written(self.config.get(attr.name))
            || self.record.owns(attr.name)
            || (self.record.origin == Origin::Created && attr.default.is_some())
    }
}
