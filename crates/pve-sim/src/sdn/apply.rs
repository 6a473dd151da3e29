//! Applying, locking and rolling back the configuration.

use serde_json::json;

use super::{ALLOCATE, Config, LOCK_TOKEN, Sdn, died, locked};
use crate::api::{Call, Perm, Router};
use crate::cluster::random_uuid;
use crate::schema::{BOOL, Param, opt};
use crate::{Result, State, Version, task};

const RELEASE: &[Param] = &[LOCK_TOKEN, opt("release-lock", BOOL).since(Version::V9)];

pub fn routes(router: &mut Router) {
    let allocate = Perm::All("/sdn", ALLOCATE);
    router.put("/cluster/sdn", allocate).params(RELEASE).run(apply);
    router.post("/cluster/sdn/rollback", allocate).since(Version::V9).params(RELEASE).run(roll_back);
    router.post("/cluster/sdn/lock", allocate).since(Version::V9).params(&[opt("allow-pending", BOOL)]).run(lock);
    let release = [LOCK_TOKEN, opt("force", BOOL)];
    router.delete("/cluster/sdn/lock", allocate).since(Version::V9).params(&release).run(unlock);
}

/// The configuration counts as running before any node has it, and the task succeeds whatever the reloads do.
fn apply(state: &mut State, call: &Call) -> Result<String> {
    locked(state, call, "could not commit SDN config", |sdn| {
        (sdn.running, sdn.applies) = (sdn.edited.clone(), sdn.applies + 1);
        release_if_asked(sdn, call);
        Ok(())
    })?;
    let nodes: Vec<String> = state.nodes.members.iter().map(|node| node.name.clone()).collect();
    Ok(task::spawn(state, call, "reloadnetworkall", "", |task| async move {
        task.work().await?;
        for node in nodes {
            task.log(format!("{node}: reloading network config"));
            let path = format!("/nodes/{node}/network");
            if task.cluster.call("PUT", &path, &json!({})).await.is_err_and(|error| error.status == 595) {
                task.log(format!("proxy handler failed: ssh: connect to host {node} port 22: No route to host"));
                let frr = if task.cluster.version >= Version::V9 { " --regenerate-frr 0" } else { "" };
                task.log(format!("command 'pvesh set {path}{frr}' failed: exit code 255"));
            }
        }
        Ok(())
    }))
}

fn release_if_asked(sdn: &mut Sdn, call: &Call) {
    if call.params.flag("release-lock") {
        sdn.lock_token = None;
    }
}

fn roll_back(state: &mut State, call: &Call) -> Result<()> {
    locked(state, call, "could not rollback SDN configuration", |sdn| {
        sdn.edited = sdn.running.clone();
        release_if_asked(sdn, call);
        Ok(())
    })
}

fn lock(state: &mut State, call: &Call) -> Result<String> {
    locked(state, call, "could not acquire lock for SDN config", |sdn| {
        let but_fabrics = |config: &Config| Config { fabrics: [].into(), fabric_nodes: [].into(), ..config.clone() };
        if !call.params.flag("allow-pending") && but_fabrics(&sdn.edited) != but_fabrics(&sdn.running) {
            return Err(died("configuration has pending changes"));
        }
        Ok(sdn.lock_token.insert(random_uuid()).clone())
    })
}

fn unlock(state: &mut State, call: &Call) -> Result<()> {
    if !call.params.flag("force") {
        locked(state, call, "could not release lock", |_| Ok(()))?;
    }
    state.sdn.lock_token = None;
    Ok(())
}
