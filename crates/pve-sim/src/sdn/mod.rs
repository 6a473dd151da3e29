//! Software-defined networking: the configuration that is edited, and the copy that the last apply made of it.

mod apply;
mod controllers;
mod fabric_rules;
mod fabrics;
mod section;
mod servers;
mod subnets;
mod vnets;
mod zones;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::section::{Sections, text};
use crate::api::{Call, Router};
use crate::schema::formats::ensure;
use crate::schema::{BOOL, Param, TEXT, matches, opt, split_list};
use crate::{ApiError, Result, State, Version};

const LOCK_TOKEN: Param = opt("lock-token", TEXT).since(Version::V9);
const VIEWS: &[Param] = &[opt("pending", BOOL), opt("running", BOOL)];
const ALLOCATE: &[&str] = &["SDN.Allocate"];
const SEE: &[&str] = &["SDN.Audit", "SDN.Allocate"];

#[derive(Clone, Default, PartialEq, Serialize)]
struct Config {
    zones: Sections,
    vnets: Sections,
    subnets: Sections,
    controllers: Sections,
    fabrics: Sections,
    /// Under `<fabric>_<node>`.
    fabric_nodes: Sections,
}

/// The servers outside the cluster that a zone may name.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Servers {
    dns: BTreeSet<String>,
    ipams: BTreeSet<String>,
    /// Those that were made through the API.
    #[serde(skip)]
    defined_dns: Sections,
    #[serde(skip)]
    defined_ipams: Sections,
}

/// The SDN configuration as edited and as last applied, and the lock on it.
#[derive(Default)]
pub struct Sdn {
    edited: Config,
    running: Config,
    servers: Servers,
    lock_token: Option<String>,
    applies: u64,
}

impl Sdn {
    pub(crate) fn zone_in_force(&self, vnet: &str) -> Option<&str> {
        Some(text(self.running.vnets.get(vnet)?, "zone"))
    }

    /// The zone of a VNet that has been applied, and that this node has.
    pub fn zone_of(&self, node: &str, vnet: &str) -> Option<&str> {
        let zone = text(self.running.vnets.get(vnet)?, "zone");
        let nodes = text(self.running.zones.get(zone)?, "nodes");
        (nodes.is_empty() || split_list(nodes).any(|member| member == node)).then_some(zone)
    }
}

pub(crate) fn routes(router: &mut Router) {
    apply::routes(router);
    controllers::routes(router);
    fabrics::routes(router);
    servers::routes(router);
    subnets::routes(router);
    vnets::routes(router);
    zones::routes(router);
    router.control("GET", "/_sim/sdn", |State { sdn, .. }, _| {
        let is_pending = sdn.edited != sdn.running;
        Ok(json!({"edited": sdn.edited, "running": sdn.running, "pending": is_pending, "applies": sdn.applies}))
    });
    router.control("PUT", "/_sim/sdn", |state, request| {
        let Servers { dns, ipams, .. } = request.parse()?;
        (state.sdn.servers.dns, state.sdn.servers.ipams) = (dns, ipams);
        Ok(Value::Null)
    });
}

/// Runs `action` under the lock of all SDN files. `failure` is what Proxmox then puts before any error.
fn locked<T>(state: &mut State, call: &Call, failure: &str, action: impl FnOnce(&mut Sdn) -> Result<T>) -> Result<T> {
    let lock = if state.version >= Version::V9 { "domain-sdn" } else { "file-sdn__running-config" };
    let outcome = match &state.sdn.lock_token {
        _ if !state.nodes.quorate => Err(ApiError::failed(format!("cfs-lock '{lock}' error: no quorum!"))),
        Some(token) if call.params.get("lock-token") != Some(token) => Err(died("invalid lock token provided!")),
        _ => action(&mut state.sdn),
    };
    outcome.map_err(|error| error.prefixed(&format!("{failure}: ")))
}

/// Changes the configuration, or nothing if `change` fails.
fn edit(
    state: &mut State,
    call: &Call,
    failure: &str,
    change: impl FnOnce(&mut Config, &Servers) -> Result<()>,
) -> Result<()> {
    locked(state, call, failure, |sdn| {
        let mut config = sdn.edited.clone();
        change(&mut config, &sdn.servers)?;
        sdn.edited = config;
        Ok(())
    })
}

/// A message that lacks its line break in Proxmox's source, so that Perl says where it came from.
fn died(message: impl std::fmt::Display) -> ApiError {
    ApiError::failed(format!("{message} at /usr/share/perl5/PVE/Network/SDN.pm line 1."))
}

fn check_id(noun: &str, id: &str, pattern: &'static str, longest: usize) -> Result<(), String> {
    ensure(matches(pattern, id), format!("{noun} ID '{id}' contains illegal characters"))?;
    ensure(id.len() <= longest, format!("{noun} ID '{id}' can't be more length than {longest} characters"))
}
