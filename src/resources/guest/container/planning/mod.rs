//! From a container's config to its view, and from a wanted view to steps. Nothing here does I/O.

pub mod hardware;
pub mod merge;
pub mod mounts;
pub mod raw_lines;
pub mod review;
pub mod view;
