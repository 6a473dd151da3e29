//! Guests in the care of the HA manager.

mod failures;
mod moves;
mod requests;
mod resources;

use serde_json::{Value, json};

use crate::harness::hcl::*;
use crate::harness::*;

const SHARED_DISK: &str = "disk { interface = \"scsi0\"; datastore_id = \"shared\"; size = 1 }";

/// VM 100, which may migrate. The short timeouts only end a test that has gone wrong.
fn movable_vm(node: &str, body: &str) -> String {
    let timeouts = "timeout_migrate = 60; timeout_reboot = 20; timeout_shutdown_vm = 20; timeout_start_vm = 60";
    vm(100, &format!("node_name = \"{node}\"; migrate = true; {timeouts}; {SHARED_DISK}; {body}"))
}

/// Container 100, likewise.
fn movable_container(node: &str, body: &str) -> String {
    let disk = "disk { datastore_id = \"shared\"; size = 1 }";
    container(100, &format!("node_name = \"{node}\"; migrate = true; timeout_update = 60; {disk}; {body}"))
}

type Hcl = fn(&str, &str) -> String;
const BOTH_KINDS: [(&str, Hcl); 2] = [("vm:100", movable_vm), ("ct:100", movable_container)];

/// Applies `hcl`, and has someone else put its guest under HA. From then on the manager is always late to learn that
/// a stop or a move has ended, so that a request which does not wait for it is lost.
fn apply_under_ha(lab: &Lab, sid: &str, hcl: &str) {
    lab.add_images();
    lab.apply(hcl);
    lab.api("POST", "/cluster/ha/resources", json!({"sid": sid}));
    await_state(lab, sid, "started");
    lab.control("PUT", "ha", json!({"lag_in_reads": 4}));
}

fn manager(lab: &Lab) -> Value {
    lab.control("GET", "ha", Value::Null)
}

fn await_state(lab: &Lab, sid: &str, state: &str) {
    eventually(|| manager(lab)["services"][sid]["state"] == state);
}

/// Guest 100 has this node and status, and has never lost its power.
#[track_caller]
fn assert_unharmed(lab: &Lab, node: &str, status: &str) {
    let guest = lab.guest(100);
    assert_eq!(json!([guest["node"], guest["status"], guest["hard_stops"]]), json!([node, status, 0]));
}

/// The manager begins to move guest 100 just before the next such request reaches Proxmox.
fn move_just_before(lab: &Lab, method: &str, path: &str, node: &str) {
    let call = json!({"method": "POST", "path": "/_sim/ha/rebalance", "params": {"vmid": 100, "node": node}});
    lab.fault(json!({"method": method, "path": path, "effect": "call", "call": call}));
}

/// Makes these nodes the preferred ones, by the means that the cluster's version has.
fn prefer(lab: &Lab, sid: &str, nodes: &str) {
    if lab.release == pve_sim::Release::V8_4 {
        lab.api("POST", "/cluster/ha/groups", json!({"group": "front", "nodes": nodes}));
        lab.api("PUT", &format!("/cluster/ha/resources/{sid}"), json!({"group": "front"}));
    } else {
        let rule = json!({"rule": "front", "type": "node-affinity", "resources": sid, "nodes": nodes});
        lab.api("POST", "/cluster/ha/rules", rule);
    }
}
