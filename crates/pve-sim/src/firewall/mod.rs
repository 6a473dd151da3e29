//! The firewall's files: the cluster's, each node's and each guest's. No packet is ever filtered.

mod addresses;
mod lists;
mod names;
mod options;
mod rules;
mod traffic;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::{Call, Perm, Router};
use crate::schema::{Param, TEXT, opt};
use crate::section::{self, Section, with};
use crate::{Result, State, stored};

const DIGEST: Param = opt("digest", TEXT).max_length(64);
const COMMENT: Param = opt("comment", TEXT);

/// An IP set or a security group.
#[derive(Clone, Debug, Default)]
struct List {
    name: String,
    comment: String,
    entries: Vec<Section>,
}

/// Names are filed in lower case. Only an alias is found under another spelling.
#[derive(Clone, Debug, Default)]
struct File {
    options: Section,
    rules: Vec<Section>,
    aliases: BTreeMap<String, Section>,
    ip_sets: BTreeMap<String, List>,
    groups: BTreeMap<String, List>,
}

/// The rules, options and address lists of the cluster, each node and each guest.
#[derive(Default)]
pub struct Firewall(BTreeMap<String, File>);

impl Firewall {
    /// Deletes a guest's firewall file, as destroying the guest does.
    pub fn forget_guest(&mut self, vmid: u32) {
        self.0.remove(&vmid.to_string());
    }

    /// Copies a guest's firewall file, if it has one, as cloning does.
    pub fn copy_guest(&mut self, from: u32, to: u32) {
        self.0.extend(self.0.get(&from.to_string()).cloned().map(|file| (to.to_string(), file)));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Cluster,
    Node,
    Guest(&'static str),
    Vnet,
}

impl Level {
    /// The pattern of a route. The router is built once, so nothing piles up.
    fn path(self, tail: &str) -> &'static str {
        match self {
            Self::Cluster => format!("/cluster/firewall/{tail}"),
            Self::Vnet => format!("/cluster/sdn/vnets/{{vnet}}/firewall/{tail}"),
            Self::Node => format!("/nodes/{{node}}/firewall/{tail}"),
            Self::Guest(kind) => format!("/nodes/{{node}}/{kind}/{{vmid}}/firewall/{tail}"),
        }
        .leak()
    }

    /// Who may read, and who may write.
    fn permissions(self) -> (Perm, Perm) {
        match self {
            Self::Cluster => (Perm::All("/", &["Sys.Audit"]), Perm::All("/", &["Sys.Modify"])),
            Self::Node => (Perm::All("/nodes/{node}", &["Sys.Audit"]), Perm::All("/nodes/{node}", &["Sys.Modify"])),
            Self::Vnet => (
                Perm::Custom(|state, call| check_vnet(state, call, &["SDN.Audit", "SDN.Allocate"])),
                Perm::Custom(|state, call| check_vnet(state, call, &["SDN.Allocate"])),
            ),
            Self::Guest(_) => {
                (Perm::All("/vms/{vmid}", &["VM.Audit"]), Perm::All("/vms/{vmid}", &["VM.Config.Network"]))
            }
        }
    }
}

pub(crate) fn routes(router: &mut Router) {
    for level in [Level::Cluster, Level::Node, Level::Guest("qemu"), Level::Guest("lxc"), Level::Vnet] {
        options::routes(router, level);
        rules::routes(router, level, "rules");
        if !matches!(level, Level::Node | Level::Vnet) {
            addresses::routes(router, level);
        }
    }
    lists::routes(router, Level::Cluster, lists::GROUPS);
    rules::routes(router, Level::Cluster, "groups/{group}");
}

fn check_vnet(state: &State, call: &Call, privileges: &[&str]) -> Result<()> {
    let vnet = call.params.text("vnet");
    let Some(zone) = state.sdn.zone_in_force(vnet) else { crate::fail!("invalid vnet specified") };
    state.access.check_any(&call.caller, &format!("/sdn/zones/{zone}/{vnet}"), privileges)
}

/// The file that a call is about. Proxmox does not ask whether the guest exists.
fn file<'a>(state: &'a mut State, call: &Call) -> &'a mut File {
    let name = call.params.get("vmid").map(str::to_owned).or(call.params.get("node").map(|node| format!("@{node}")));
    state
        .firewall
        .0
        .entry(name.or(call.params.get("vnet").map(|vnet| format!("sdn/{vnet}"))).unwrap_or_default())
        .or_default()
}

fn writable<'a>(state: &'a mut State, call: &Call) -> Result<&'a mut File> {
    state.nodes.check_quorum()?;
    Ok(file(state, call))
}

fn with_digest(rows: &[Section]) -> Vec<Value> {
    let digest = section::digest(&rows);
    rows.iter().map(|row| with(row, [("digest", digest.as_str().into())])).collect()
}

/// Sets the keys that a call has. An empty value removes its key, and so does a dash in a rule.
fn amend(section: &mut Section, call: &Call, keys: &[Param]) {
    section.extend(section::values(&call.params, keys));
    if let Some(comment) = call.params.get("comment") {
        section.insert("comment".to_owned(), stored::firewall_comment(comment).into());
    }
    let is_rule = section.contains_key("action");
    section.retain(|_, value| !(is_rule && value == "-"));
    section.retain(|key, value| value != "" && !call.params.list("delete").contains(&key.as_str()));
}
