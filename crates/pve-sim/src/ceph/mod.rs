//! Ceph, installed and healthy on every node: its status, its pools and its services.

mod monitor;
mod pools;
mod services;

use serde::Deserialize;
use serde_json::{Value, json};

pub use self::monitor::Ceph;
use crate::api::{Call, Perm, Router};
use crate::{Result, State, fail};

const AUDIT: Perm = Perm::Any("/", &["Sys.Audit", "Datastore.Audit"]);
const FSID: &str = "5ca1ab1e-0000-4000-a000-00000000ce94";

pub(crate) fn routes(router: &mut Router) {
    router.get("/cluster/ceph/status", AUDIT).run(status);
    router.get("/nodes/{node}/ceph/status", AUDIT).run(status);
    pools::routes(router);
    services::routes(router);
    router.control("PUT", "/_sim/ceph", |State { ceph, .. }, request| {
        let script: Script = request.parse()?;
        ceph.is_installed = script.installed.unwrap_or(ceph.is_installed);
        ceph.rules.extend(script.crush_rules);
        Ok(Value::Null)
    });
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    installed: Option<bool>,
    #[serde(default)]
    crush_rules: Vec<String>,
}

fn installed(state: &State) -> Result<&Ceph> {
    if !state.ceph.is_installed {
        fail!("binary not installed: /usr/bin/ceph-mon");
    }
    Ok(&state.ceph)
}

fn status(state: &mut State, _: &Call) -> Result<Value> {
    let pools = installed(state)?.pools.len();
    let monitors: Vec<_> = state.nodes.members.iter().filter(|node| node.online).map(|node| &node.name).collect();
    let health = if monitors.len() == state.nodes.members.len() { "HEALTH_OK" } else { "HEALTH_WARN" };
    Ok(json!({
        "fsid": FSID, "health": {"status": health, "checks": {}, "mutes": []},
        "quorum": Vec::from_iter(0..monitors.len()), "quorum_names": monitors, "pgmap": {"num_pools": pools},
    }))
}
