//! The firewall: options, rules, security groups, aliases and IP sets.

mod addresses;
mod lists;
mod options;
mod rules;
mod scope;
mod vnet;

use crate::context::ServedResource;
use crate::engine;

pub fn resources() -> Vec<ServedResource> {
    engine::serve(&[
        &addresses::ALIAS,
        &addresses::IP_SET,
        &options::CLUSTER,
        &options::GUEST,
        &options::NODE,
        &rules::RULES,
        &rules::SECURITY_GROUP,
        &vnet::OPTIONS,
        &vnet::RULES,
    ])
}
