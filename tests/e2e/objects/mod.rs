//! The resources that are an object at an API path.

pub mod lifecycle;
