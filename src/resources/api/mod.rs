//! Any endpoint of the API, for what has no type of its own.

mod address;
mod body;
mod object;
mod reader;
mod remote;

use std::sync::Arc;

use crate::context::{ServedDataSource, ServedResource};

pub fn resources() -> Vec<ServedResource> {
    vec![(&object::SPEC, Arc::new(object::ApiObject))]
}

pub fn data_sources() -> Vec<ServedDataSource> {
    vec![(&reader::SPEC, Arc::new(reader::Reader))]
}
