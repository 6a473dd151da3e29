use std::time::Duration;

use serde_json::json;

use crate::support::*;

const DELETE_VOLUME: &str = "/nodes/pve2/storage/local/content/local:iso/a.iso";

#[test]
fn a_task_is_known_only_to_its_node_and_its_owner() {
    let sim = start();
    let client = Client::admin(&sim);
    let upid = client.send("DELETE", DELETE_VOLUME, "").text();
    assert!(upid.starts_with("UPID:pve2:") && upid.ends_with(":imgdel:local:root@pam!sim:"), "{upid}");
    assert_eq!(client.exit_status(&upid), "OK");
    let status = |node: &str, upid: &str| format!("/nodes/{node}/tasks/{upid}/status");
    assert_eq!(client.get(&status("pve1", &upid)).json()["errors"]["upid"], "no such task");
    assert_eq!(client.get(&status("pve2", "x")).json()["errors"]["upid"], "unable to parse worker upid");
    assert_eq!(Client::limited(&sim, json!({})).get(&status("pve2", &upid)).status, 403);
}

#[test]
fn a_running_task_holds_its_lock_until_it_is_stopped() {
    let sim = start();
    let client = Client::admin(&sim);
    sim.set_delay("lock_timeout", Duration::ZERO);
    fault(&sim, json!({"method": "DELETE", "effect": "task_hold"}));
    let upid = client.send("DELETE", DELETE_VOLUME, "").text();
    let task = format!("/nodes/pve2/tasks/{upid}");
    assert_eq!(client.get(&format!("{task}/log")).data(), json!([{"n": 1, "t": "no content"}]));
    assert_eq!(client.get("/nodes/pve2/tasks").data(), json!([]));
    assert_eq!(column(&client.get("/nodes/pve2/tasks?source=active").data(), "upid"), [upid.as_str()]);
    let blocked = refusal(&sim, "DELETE", DELETE_VOLUME, json!({}));
    assert_eq!(blocked, "can't lock file '/var/lock/pve-manager/pve-storage-local' - got timeout");
    client.send("DELETE", &task, "").data();
    assert_eq!(client.exit_status(&upid), "received interrupt");
    assert_eq!(sim.call("DELETE", DELETE_VOLUME, json!({"delay": 30})), Ok(json!(null)));
}

#[test]
fn warnings_are_counted_and_the_log_is_paged() {
    let sim = start();
    let client = Client::admin(&sim);
    fault(&sim, json!({"effect": "task_warning", "message": "low on space"}));
    let upid = client.send("DELETE", DELETE_VOLUME, "").text();
    assert_eq!(client.exit_status(&upid), "WARNINGS: 1");
    let page = client.get(&format!("/nodes/pve2/tasks/{upid}/log?start=2&limit=1")).json();
    assert_eq!(page, json!({"data": [{"n": 3, "t": "TASK WARNINGS: 1"}], "total": 3}));
}
