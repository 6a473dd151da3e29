//! The one resource that keeps a stored file in step with its source.

pub mod content_record;
pub mod file_type;
pub mod locks;
pub mod plan;
pub mod resource;
pub mod write;
