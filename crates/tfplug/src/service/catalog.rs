//! Resources, data sources or actions by type name.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::schemas;
use crate::wire::{Shape, proto};
use crate::{Block, Diagnostic};

pub struct Catalog<H: ?Sized> {
    entries: BTreeMap<String, Entry<H>>,
    schema_of: fn(&H) -> Block,
}

struct Entry<H: ?Sized> {
    handler: Arc<H>,
    /// Built on first use: the CLI starts several processes, and each needs only a few types.
    shape: OnceLock<Shape>,
}

impl<H: ?Sized> Catalog<H> {
    pub fn new(handlers: Vec<(String, Arc<H>)>, schema_of: fn(&H) -> Block) -> Self {
        let entries = handlers.into_iter().map(|(name, handler)| (name, Entry { handler, shape: OnceLock::new() }));
        Self { entries: entries.collect(), schema_of }
    }

    pub fn get(&self, type_name: &str) -> Result<(&Arc<H>, &Shape), Diagnostic> {
        let entry = self.entries.get(type_name).ok_or_else(|| {
            Diagnostic::error("Unsupported type", format!("This release of the provider has no type {type_name:?}."))
        })?;
        Ok((&entry.handler, entry.shape.get_or_init(|| Shape::from(&(self.schema_of)(&entry.handler)))))
    }

    pub fn are_aliases(&self, one: &str, other: &str) -> bool {
        let entries = self.entries.get(one).zip(self.entries.get(other));
        entries.is_some_and(|(one, other)| Arc::ptr_eq(&one.handler, &other.handler))
    }

    pub fn handlers(&self) -> impl Iterator<Item = (&String, &H)> {
        self.entries.iter().map(|(name, entry)| (name, &*entry.handler))
    }

    pub fn schemas(&self) -> Result<BTreeMap<String, proto::Schema>, Diagnostic> {
        self.handlers()
            .map(|(name, handler)| Ok((name.clone(), schemas::checked(name, (self.schema_of)(handler))?)))
            .collect()
    }
}
