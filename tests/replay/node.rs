//! A simulator that is set up like the recorded node.

use std::time::Duration;

use pve_sim::{Options, Settings, Sim};
use serde_json::{Value, json};

use crate::transcript::{Call, Scenario};

const ALL_CONTENT: &str = "backup,images,import,iso,rootdir,snippets,vztmpl";
const STORAGES: &[(&str, &str, &str)] = &[
    ("local-lvm", "/mnt/lvm", "images,rootdir"),
    ("local-zfs", "/mnt/zfs", "images,rootdir"),
    ("shared", "/mnt/shared", ALL_CONTENT),
];
const FILES: &[(&str, u64)] = &[
    ("import/d.qcow2", 196_640),
    ("import/odd.qcow2", 196_648),
    ("iso/a.iso", 358_400),
    ("iso/d.img", 196_640),
    ("snippets/hook.sh", 10),
    ("snippets/u.yaml", 14),
    ("vztmpl/ct.tar.zst", 15_420),
];
const CARDS: &[&str] = &["eno1", "eno2", "eno3", "eno4", "enp1s0f0", "enp1s0f1", "enp2s0"];

/// Whether the node had an object of this name before any scenario ran.
pub fn came_with(name: &str) -> bool {
    let is_file = name.strip_prefix("local:").is_some_and(|name| FILES.iter().any(|(file, _)| *file == name));
    is_file
        || STORAGES.iter().any(|(id, ..)| *id == name)
        || CARDS.contains(&name)
        || ["local", "bond0", "vmbr0", "root@pam", "Administrator", "NoAccess"].contains(&name)
        || name.starts_with("PVE")
}

pub fn start(scenario: &Scenario) -> Sim {
    let none = Duration::ZERO;
    let settings = Settings {
        auth_failure: none,
        follow_up: none,
        agent_timeout: none,
        statistics_interval: none,
        ..Settings::default()
    };
    let sim =
        Sim::start_as(scenario.release, Options { nodes: vec!["pve1".to_owned()], settings, ..Options::default() });
    for (id, path, content) in STORAGES {
        sim.call("DELETE", &format!("/storage/{id}"), Value::Null).unwrap();
        let shared = (*id == "shared").then_some(true);
        let storage = json!({"storage": id, "type": "dir", "path": path, "content": content, "shared": shared});
        sim.call("POST", "/storage", storage).unwrap();
    }
    for (name, size) in FILES {
        let file = json!({"size": size, "virtual_size": name.contains("odd").then_some(2252u64 << 20)});
        sim.control("PUT", &format!("/_sim/nodes/pve1/volumes/local:{name}"), file).unwrap();
    }
    sim.call("PUT", "/nodes/pve1/dns", json!({"search": "example.com", "dns1": "127.0.0.1"})).unwrap();
    let found = scenario.calls.iter().find(|call| call.path == "/nodes/pve1/hosts" && call.method == "GET");
    let hosts = found.map_or(json!("192.0.2.1 pve1\n"), |call| call.reply["data"]["data"].clone());
    sim.call("POST", "/nodes/pve1/hosts", json!({"data": hosts})).unwrap();
    sim.control("PUT", "/_sim/guests/default", json!({"agent_absent": true})).unwrap();
    sim.control("PUT", "/_sim/network", json!({"file": interfaces(scenario)})).unwrap();
    sim
}

/// The network scenarios ran one after another, and a card that has once been in a bond goes on starting by itself.
fn interfaces(scenario: &Scenario) -> String {
    let listing = scenario.calls.iter().find(|call| call.route() == "GET /nodes/pve1/network");
    let stanza = |card: &&str| {
        let starts = listing.into_iter().flat_map(Call::rows).any(|row| row["iface"] == *card && row["autostart"] == 1);
        format!("{}iface {card} inet manual\n\n", if starts { format!("auto {card}\n") } else { String::new() })
    };
    format!(
        "auto lo\niface lo inet loopback\n\n{}\
         auto bond0\niface bond0 inet manual\n\tbond-slaves enp1s0f0 enp1s0f1\n\tbond-miimon 100\n\
         \tbond-mode active-backup\n\n\
         auto vmbr0\niface vmbr0 inet static\n\taddress 192.0.2.1/24\n\tgateway 192.0.2.254\n\
         \tbridge-ports enp2s0\n\tbridge-stp off\n\tbridge-fd 0\n\nsource /etc/network/interfaces.d/*\n",
        CARDS.iter().map(stanza).collect::<String>()
    )
}
