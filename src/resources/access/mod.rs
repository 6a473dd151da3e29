//! Users, groups, roles, tokens, permissions, realms and pools.

mod acl;
pub mod ephemeral_token;
mod group;
mod pool;
mod realm;
mod role;
mod token;
mod user;

use crate::context::{ServedDataSource, ServedResource};
use crate::engine;

pub fn resources() -> Vec<ServedResource> {
    engine::serve(&[
        &acl::ACL,
        &group::GROUP,
        &pool::POOL,
        &pool::MEMBERSHIP,
        &realm::AD,
        &realm::LDAP,
        &realm::OPENID,
        &realm::SYNC,
        &role::ROLE,
        &token::TOKEN,
        &user::USER,
    ])
}

pub fn data_sources() -> Vec<ServedDataSource> {
    [group::data_sources(), pool::data_sources(), role::data_sources(), user::data_sources()].concat()
}
