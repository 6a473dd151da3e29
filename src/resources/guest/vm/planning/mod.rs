//! From a VM's config to its view, and from a wanted view to steps. Nothing here does I/O.

pub mod drives;
pub mod hardware;
pub mod merge;
pub mod renames;
pub mod review;
pub mod view;
