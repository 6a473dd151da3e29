//! The resource types, each with its table and its source.

pub mod cloud_init_iso;
pub mod download;
pub mod file;
pub mod oci;
