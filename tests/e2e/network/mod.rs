//! Bridges, VLANs, bonds and the applier.

mod attributes;
mod failures;
mod foreign;
mod ifreload;
mod open_vswitch;
mod reloads;
mod sdn_applier;

use serde_json::{Value, json};

use crate::harness::{Lab, Need, fill, is_real};

/// What a scenario with interfaces of its own needs.
const NEEDS: [Need; 2] = [Need::Disposable, Need::SpareCards];

pub const NODES: [&str; 3] = ["pve1", "pve2", "pve3"];

/// What the API cannot show of a node: `running`, `staged` and the counts of reloads.
pub fn network(lab: &Lab, node: &str) -> Value {
    lab.control("GET", &format!("nodes/{node}/network"), Value::Null)
}

/// The interfaces that the first node runs, which must have nothing staged. A real node tells only what is in its file.
#[track_caller]
fn running(lab: &Lab) -> Value {
    if is_real() {
        let rows: Vec<Value> = serde_json::from_value(lab.get("/nodes/$NODE/network")).unwrap();
        return rows.into_iter().map(|row| (row["iface"].as_str().unwrap().to_owned(), row)).collect();
    }
    let network = network(lab, "pve1");
    assert_eq!(network["staged"], Value::Null);
    network["running"].clone()
}

fn reloads(lab: &Lab) -> [u64; 3] {
    NODES.map(|node| network(lab, node)["reloads"].as_u64().unwrap())
}

/// Someone else's edit of the first node, which stays staged.
pub fn stage(lab: &Lab, method: &str, name: &str, params: Value) {
    lab.api(method, &format!("/nodes/$NODE/network/{name}"), params);
}

fn reload(lab: &Lab) {
    lab.api("PUT", "/nodes/$NODE/network", json!({}));
}

/// A resource on the first node whose label is its interface's name, with `_` for a dot.
fn interface(kind: &str, name: &str, arguments: &str) -> String {
    let label = name.replace('.', "_");
    let node = fill("$NODE");
    format!(
        "resource \"proxmox_network_linux_{kind}\" \"{label}\" {{\nnode_name = \"{node}\"\nname = \"{name}\"\n{}\n}}\n",
        arguments.replace("; ", "\n")
    )
}

/// Compares the keys that `expected` names; null stands for a key that is absent.
#[track_caller]
pub fn assert_holds(found: &Value, expected: Value) {
    assert!(found.is_object(), "nothing is there to hold {expected}");
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&found[key], value, "{key} in {found}");
    }
}
