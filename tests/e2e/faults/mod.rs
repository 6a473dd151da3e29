//! Whatever goes wrong during an apply, the next one converges and nothing is lost or left behind.

mod guests;
mod killed;
mod others;

use serde_json::{Value, json};

/// What can happen to a single request.
pub fn mishaps() -> Vec<Value> {
    let locked = "can't lock file '/var/lock/qemu-server/lock.conf' - got timeout";
    vec![
        json!({"effect": "error", "message": "something broke"}),
        json!({"effect": "error", "status": 503, "message": "Service Unavailable"}),
        json!({"effect": "error", "status": 595}),
        json!({"effect": "error", "status": 596, "after": true}),
        json!({"effect": "cut"}),
        json!({"effect": "cut", "after": true}),
        json!({"effect": "error", "message": locked}),
        json!({"effect": "task_error", "message": "the task broke"}),
        json!({"effect": "task_warning", "message": "the task has doubts"}),
    ]
}

/// What can happen to the cluster, each with the control that causes it and the one that mends it.
fn outages() -> Vec<[Value; 2]> {
    let put = |path: &str, params: Value| json!({"method": "PUT", "path": format!("/_sim/{path}"), "params": params});
    let expire = json!({"method": "DELETE", "path": "/_sim/tickets", "params": {}});
    vec![
        [expire.clone(), expire],
        [false, true].map(|quorate| put("cluster", json!({"quorate": quorate}))),
        [false, true].map(|online| put("nodes/pve2", json!({"online": online}))),
        [0, 1u64 << 46].map(|capacity| put("storages/local", json!({"capacity": capacity}))),
    ]
}

fn cause(lab: &crate::harness::Lab, control: &Value) {
    lab.control(control["method"].as_str().unwrap(), control["path"].as_str().unwrap(), control["params"].clone());
}

pub fn merged(mut rule: Value, more: &Value) -> Value {
    rule.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    rule
}
