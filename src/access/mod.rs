//! Users, groups, roles, tokens, permissions, realms and pools.

mod role;

use crate::object;
use crate::provider::{ServedDataSource, ServedResource};

pub fn resources() -> Vec<ServedResource> {
    object::serve(&[&role::ROLE])
}

pub fn data_sources() -> Vec<ServedDataSource> {
    [role::data_sources()].concat()
}
