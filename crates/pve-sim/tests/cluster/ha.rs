//! The HA manager, stepped one round at a time.

use pve_sim::{Options, Release, Sim};
use serde_json::{Value, json};

use crate::support::*;

const VM: &str = "/nodes/pve1/qemu/100";
const RESOURCE: &str = "/cluster/ha/resources/vm:100";

/// VM 100 on pve1, which is off, and a manager that waits to be stepped.
fn with_vm(release: Release) -> Sim {
    let sim = Sim::start_as(release, Options::default());
    control(&sim, "PUT", "/_sim/ha", json!({"paused": true}));
    post(&sim, "/nodes/pve1/qemu", json!({"vmid": 100, "scsi0": "local-lvm:1"}));
    sim
}

fn with_running_service(release: Release) -> Sim {
    let sim = with_vm(release);
    post(&sim, "/cluster/ha/resources", json!({"sid": "vm:100"}));
    assert_eq!(rounds(&sim, 2), ["started on pve1"; 2]);
    sim
}

fn post(sim: &Sim, path: &str, params: Value) {
    sim.call("POST", path, params).unwrap();
}

fn manager(sim: &Sim) -> Value {
    control(sim, "GET", "/_sim/ha", Value::Null)
}

/// Runs rounds, each with all the work that it starts, and tells the service's state after each.
fn rounds(sim: &Sim, count: usize) -> Vec<String> {
    let round = |_| {
        control(sim, "POST", "/_sim/ha/round", Value::Null);
        eventually(|| (manager(sim)["at_work"] == json!([])).then_some(()));
        let service = &manager(sim)["services"]["vm:100"];
        format!("{} on {}", service["state"], service["node"]).replace('"', "")
    };
    (0..count).map(round).collect()
}

fn guest(sim: &Sim, fields: &[&str]) -> Value {
    let guest = control(sim, "GET", "/_sim/guests/100", Value::Null);
    fields.iter().map(|field| guest[field].clone()).collect()
}

#[test]
fn a_new_resource_is_queued_and_then_started() {
    let sim = with_vm(Release::V9_1);
    let seen = || {
        let listed = sim.call("GET", "/cluster/resources", json!({"type": "vm"})).unwrap();
        let entries = get(&sim, "/cluster/ha/status/current");
        let verbose = &entries.as_array().unwrap().last().unwrap()["state"];
        json!([get(&sim, &format!("{VM}/status/current"))["ha"], listed[0]["hastate"], verbose])
    };
    post(&sim, "/cluster/ha/resources", json!({"sid": "vm:100"}));
    assert_eq!(seen(), json!([{"managed": 1, "state": null}, null, "queued"]));
    rounds(&sim, 1);
    assert_eq!(seen(), json!([{"managed": 1, "state": "started"}, "started", "starting"]));
    rounds(&sim, 1);
    assert_eq!((&seen()[2], guest(&sim, &["status"])), (&json!("started"), json!(["running"])));
    control(&sim, "POST", "/_sim/guests/100/power-off", Value::Null);
    rounds(&sim, 1);
    assert_eq!(guest(&sim, &["status", "starts"]), json!(["running", 2]));
    let status = get(&sim, "/cluster/ha/status/manager_status");
    assert_eq!(status["manager_status"]["service_status"]["vm:100"]["running"], 1);
}

#[test]
fn a_migration_right_after_a_shutdown_is_dropped_and_a_start_is_not() {
    let sim = with_running_service(Release::V8_4);
    post(&sim, &format!("{VM}/status/shutdown"), json!({}));
    assert_eq!(rounds(&sim, 1), ["request_stop on pve1"]);
    assert_eq!((guest(&sim, &["status"]), &get(&sim, RESOURCE)["state"]), (json!(["stopped"]), &json!("stopped")));
    post(&sim, &format!("{VM}/migrate"), json!({"target": "pve2"}));
    post(&sim, &format!("{VM}/status/start"), json!({}));
    assert_eq!(rounds(&sim, 2), ["started on pve1"; 2]);
    assert_eq!(manager(&sim)["dropped_requests"], 1);
}

#[test]
fn a_shutdown_right_after_a_migration_is_dropped_however_many_rounds_pass_with_a_lag() {
    let sim = with_running_service(Release::V9_1);
    control(&sim, "PUT", "/_sim/ha", json!({"lag_in_reads": 1}));
    post(&sim, &format!("{VM}/migrate"), json!({"target": "pve2", "online": 1, "targetstorage": "local-zfs"}));
    assert_eq!(rounds(&sim, 5), ["migrate on pve1"; 5]);
    post(&sim, "/nodes/pve2/qemu/100/status/shutdown", json!({}));
    assert_eq!(rounds(&sim, 2), ["started on pve2"; 2]);
    assert_eq!(guest(&sim, &["status"]), json!(["running"]));
    let disk = get(&sim, "/nodes/pve2/qemu/100/config")["scsi0"].to_string();
    assert!(disk.contains("local-lvm:"), "the storage map was used: {disk}");
}

#[test]
fn a_failed_migration_falls_back() {
    let sim = with_running_service(Release::V9_1);
    control(&sim, "PUT", "/_sim/storages/local-lvm", json!({"nodes": ["pve1"]}));
    post(&sim, &format!("{RESOURCE}/migrate"), json!({"node": "pve2"}));
    assert_eq!(rounds(&sim, 2), ["migrate on pve1", "started on pve1"]);
}

#[test]
fn failed_starts_are_repeated_then_relocated_then_given_up() {
    let sim = with_vm(Release::V9_1);
    control(&sim, "PUT", "/_sim/guests/100", json!({"start_error": "no memory"}));
    post(&sim, "/cluster/ha/resources", json!({"sid": "vm:100"}));
    let [first, second] = ["started on pve1", "started on pve2"];
    assert_eq!(rounds(&sim, 6), [first, first, "migrate on pve1", second, second, "error on pve2"]);
    assert!(refusal(&sim, "POST", "/nodes/pve2/qemu/100/status/start", json!({})).contains("ha-manager set"));
    assert!(refusal(&sim, "PUT", RESOURCE, json!({"state": "stopped"})).contains("must be disabled and fixed first"));
    sim.call("PUT", RESOURCE, json!({"state": "disabled"})).unwrap();
    assert_eq!(rounds(&sim, 1), ["stopped on pve2"]);
}

#[test]
fn a_guest_fails_back_to_its_group_unless_told_not_to() {
    let sim = with_running_service(Release::V8_4);
    post(&sim, "/cluster/ha/groups", json!({"group": "front", "nodes": "pve1:1,pve3:2", "nofailback": 1}));
    sim.call("PUT", RESOURCE, json!({"group": "front"})).unwrap();
    assert_eq!(rounds(&sim, 1), ["started on pve1"]);
    sim.call("PUT", "/cluster/ha/groups/front", json!({"nofailback": 0})).unwrap();
    assert_eq!(rounds(&sim, 2), ["migrate on pve1", "started on pve3"]);
}

#[test]
fn a_dead_nodes_guest_is_recovered_where_a_strict_rule_allows() {
    let sim = with_running_service(Release::V9_1);
    let rule = json!({"rule": "front", "type": "node-affinity", "resources": "vm:100", "nodes": "pve2", "strict": 1});
    post(&sim, "/cluster/ha/rules", rule);
    assert_eq!(rounds(&sim, 2), ["migrate on pve1", "started on pve2"]);
    control(&sim, "PUT", "/_sim/nodes/pve2", json!({"online": false}));
    let mut states = rounds(&sim, 15);
    states.dedup();
    assert_eq!(states, ["started on pve2", "fence on pve2", "recovery on pve2"]);
    sim.call("PUT", "/cluster/ha/rules/front", json!({"type": "node-affinity", "nodes": "pve2,pve3"})).unwrap();
    assert_eq!(rounds(&sim, 1), ["started on pve3"]);
    // Its disk has stayed on the dead node.
    assert_eq!(guest(&sim, &["node", "status"]), json!(["pve3", "stopped"]));
}

#[test]
fn an_ignored_resource_takes_calls_directly() {
    let sim = with_running_service(Release::V9_1);
    sim.call("PUT", RESOURCE, json!({"state": "ignored"})).unwrap();
    assert_eq!(rounds(&sim, 1), ["null on null"]);
    post(&sim, &format!("{VM}/status/stop"), json!({}));
    assert_eq!(guest(&sim, &["status"]), json!(["stopped"]));
    assert!(refusal(&sim, "DELETE", VM, json!({})).contains("used in HA resources"));
}

#[test]
fn a_frozen_manager_takes_requests_and_forgets_them() {
    let (path, freeze) = ("/cluster/ha/status/disarm-ha", json!({"resource-mode": "freeze"}));
    assert!(refusal(&with_vm(Release::V9_1), "POST", path, freeze.clone()).contains("not implemented"));
    let sim = with_running_service(Release::V9_2);
    post(&sim, path, freeze);
    assert_eq!(rounds(&sim, 1), ["freeze on pve1"]);
    post(&sim, &format!("{VM}/status/stop"), json!({}));
    rounds(&sim, 1);
    post(&sim, "/cluster/ha/status/arm-ha", json!({}));
    assert_eq!(rounds(&sim, 2), ["started on pve1"; 2]);
    assert_eq!((guest(&sim, &["status"]), &manager(&sim)["dropped_requests"]), (json!(["running"]), &json!(1)));
}

#[test]
fn a_disk_that_cannot_be_freed_shows_in_the_result_only_on_9_2() {
    for (release, status) in [(Release::V8_4, "OK"), (Release::V9_1, "OK"), (Release::V9_2, "WARNINGS: 1")] {
        let sim = with_vm(release);
        control(&sim, "PUT", "/_sim/storages/local-lvm", json!({"disabled": true}));
        let client = Client::admin(&sim);
        assert_eq!(client.exit_status(&client.send("DELETE", VM, "").text()), status);
    }
}
