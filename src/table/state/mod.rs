//! Plans, reads and edits, as they follow from a table.

pub mod arguments;
mod digest;
pub mod edit;
pub mod generate;
pub mod handover;
pub mod ignored;
pub mod listed;
pub mod plan;
pub mod read;
pub mod record;
pub mod transition;
pub mod unforeseen;
pub mod write_only;
