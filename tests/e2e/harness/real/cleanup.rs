//! Finding and removing what a scenario made on a real cluster, also after it failed.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::remote::{Remote, path_of};
use crate::harness::{Lab, ground};

/// The storages that the user gave.
pub fn storages() -> BTreeSet<&'static str> {
    let placeholders = ["STORAGE", "OTHER_STORAGE", "SHARED_STORAGE", "FILE_STORAGE"];
    placeholders.into_iter().filter_map(|name| ground().name(name)).collect()
}

fn has_our_vmid(row: &Value) -> bool {
    pve::lenient::as_integer(&row["vmid"]).is_some_and(|vmid: u32| ground().vmids.contains(&vmid))
}

impl Remote {
    pub fn our_guests(&self) -> Vec<Value> {
        self.guests().into_iter().filter(has_our_vmid).collect()
    }

    /// The volumes of our vmids or with our prefix, on every storage: a destroy sweeps them all for its vmid.
    pub fn our_volumes(&self, node: &str) -> Vec<Value> {
        let listed = self.get(&format!("/nodes/{node}/storage"));
        let active = listed.as_array().unwrap().iter().filter(|storage| storage["active"] == 1);
        let content = |storage: &Value| {
            let rows = self.get(&format!("/nodes/{node}/storage/{}/content", storage["storage"].as_str().unwrap()));
            serde_json::from_value::<Vec<Value>>(rows).unwrap()
        };
        let is_ours = |row: &Value| has_our_vmid(row) || row["volid"].as_str().unwrap().contains(&ground().prefix());
        active.flat_map(content).filter(is_ours).collect()
    }
}

/// The path of a volume on a node.
fn volume_path(node: &str, volume: &Value) -> String {
    let volid = volume["volid"].as_str().unwrap();
    let name = percent_encoding::utf8_percent_encode(volid, percent_encoding::NON_ALPHANUMERIC);
    format!("/nodes/{node}/storage/{}/content/{name}", volid.split(':').next().unwrap())
}

/// The paths of the guests, volumes and pools with our vmids or our prefix, in an order in which they can be deleted.
pub fn leftovers(remote: &Remote) -> Vec<String> {
    let mut guests = remote.our_guests();
    guests.sort_by_key(|guest| guest["template"] == 1);
    let mut paths: Vec<String> = guests.iter().map(path_of).collect();
    for node in ["NODE", "OTHER_NODE"].into_iter().filter_map(|name| ground().name(name)) {
        paths.extend(remote.our_volumes(node).iter().map(|volume| volume_path(node, volume)));
    }
    let pools = remote.get("/pools");
    let names = pools.as_array().unwrap().iter().map(|pool| pool["poolid"].as_str().unwrap());
    paths.extend(names.filter(|name| name.starts_with(&ground().prefix())).map(|name| format!("/pools/{name}")));
    paths
}

/// Any step may find nothing to do, so only what is left in the end counts.
pub fn remove_all(lab: &Lab, remote: &Remote) {
    let attempt = |method: &str, path: &str, params: Value| drop(remote.call(method, path, &params));
    for path in remote.our_guests().iter().map(path_of) {
        let config = remote.get(&format!("{path}/config"));
        // A create for which Proxmox could not start a task leaves its lock.
        if let Some(root) = config.get("lock").and_then(|_| remote.as_root()) {
            drop(root.call("PUT", &format!("{path}/config"), &json!({"delete": "lock", "skiplock": 1})));
        }
        if config.get("protection").is_some_and(|flag| flag == 1) {
            attempt("PUT", &format!("{path}/config"), json!({"protection": 0}));
        }
        if remote.get(&format!("{path}/status/current"))["status"] == "running" {
            attempt("POST", &format!("{path}/status/stop"), json!({}));
        }
    }
    lab.destroy_what_is_in_state();
    for (method, path, params) in lab.take_undo_calls().into_iter().rev() {
        attempt(method, &path, params);
    }
    // The second pass finds the templates that were listed before their linked clones.
    for _ in 0..2 {
        for path in leftovers(remote) {
            let is_guest = path.contains("/qemu/") || path.contains("/lxc/");
            attempt("DELETE", &path, if is_guest { json!({"purge": 1}) } else { json!({}) });
        }
    }
    assert_eq!(leftovers(remote), [""; 0], "the test could not remove these");
}
