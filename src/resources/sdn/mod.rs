//! Software-defined networks. An edit takes effect only when an applier has run.

mod applier;
mod fabric;
mod servers;
mod vnet;
mod zone;

use crate::context::{ServedDataSource, ServedResource};
use crate::engine;
use crate::table::kind::Pattern;

const PRIVILEGES: &str = "`SDN.Allocate` and `SDN.Audit` on `/sdn`.";
const AUDIT: &str = "`SDN.Audit` on `/sdn`.";
const SHORT_NAME: Pattern = Pattern("(?i)[a-z][a-z0-9]{1,7}", "a letter followed by up to seven letters or digits");

pub fn resources() -> Vec<ServedResource> {
    engine::serve(&[
        &applier::APPLIER,
        &fabric::BGP,
        &fabric::CONTROLLER,
        &fabric::OPENFABRIC,
        &fabric::OPENFABRIC_NODE,
        &fabric::OSPF,
        &fabric::OSPF_NODE,
        &servers::DNS,
        &servers::IPAM,
        &vnet::SUBNET,
        &vnet::VNET,
        &zone::EVPN,
        &zone::QINQ,
        &zone::SIMPLE,
        &zone::VLAN,
        &zone::VXLAN,
    ])
}

pub fn data_sources() -> Vec<ServedDataSource> {
    [fabric::data_sources(), vnet::data_sources(), zone::data_sources()].concat()
}
