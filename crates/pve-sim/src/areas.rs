//! The list of areas that make up the API.

use std::sync::LazyLock;

use crate::api::Router;

const AREAS: &[fn(&mut Router)] = &[
    // One line for each area, in any order.
    crate::access::routes,
    crate::ceph::routes,
    crate::datacenter::routes,
    crate::firewall::routes,
    crate::guest::routes,
    crate::ha::routes,
    crate::http::faults::routes,
    crate::http::routes,
    crate::lxc::routes,
    crate::network::routes,
    crate::node::routes,
    crate::qemu::routes,
    crate::sdn::routes,
    crate::settings::routes,
    crate::ssh::routes,
    crate::storage::routes,
    crate::task::routes,
];

pub static ROUTER: LazyLock<Router> = LazyLock::new(|| {
    let mut router = Router::default();
    AREAS.iter().for_each(|register| register(&mut router));
    router
});
