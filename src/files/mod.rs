//! Files on a storage: those that we send, and those that a node downloads.

mod snippets;

pub use snippets::Snippets;
