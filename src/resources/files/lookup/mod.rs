//! The data sources for files and storages.

pub mod datastores;
pub mod listing;
