use pve_sim::Sim;
use serde_json::{Value, json};

use crate::support::*;

const NETWORK: &str = "/nodes/pve1/network";
const BRIDGE: &str = "/nodes/pve1/network/vmbr1";

fn create(sim: &Sim, params: Value) {
    sim.call("POST", NETWORK, params).unwrap();
}

fn truth(sim: &Sim) -> Value {
    control(sim, "GET", "/_sim/nodes/pve1/network", json!({}))
}

fn changes(sim: &Sim) -> Option<String> {
    Client::admin(sim).get(NETWORK).json()["changes"].as_str().map(str::to_owned)
}

#[test]
fn staged_changes_look_applied_until_they_are_discarded() {
    let sim = start();
    assert_eq!(changes(&sim), None);
    create(&sim, json!({"iface": "vmbr1", "type": "bridge", "autostart": 1}));
    let bridge = get(&sim, BRIDGE);
    assert_eq!(
        (&bridge["bridge_ports"], &bridge["active"], &bridge["iface"]),
        (&json!(""), &json!(null), &json!(null))
    );
    assert!(truth(&sim)["running"]["vmbr1"].is_null());
    let diff = changes(&sim).unwrap();
    assert!(
        diff.starts_with("--- /etc/network/interfaces\t") && diff.contains("\n+iface vmbr1 inet manual\n"),
        "{diff}"
    );
    assert!(diff.contains("\n+auto enp1s0f0\n"), "the first write reformats: {diff}");
    sim.call("DELETE", NETWORK, json!({})).unwrap();
    assert_eq!(
        refusal(&sim, "GET", BRIDGE, json!({})),
        "400 Parameter verification failed. iface: interface does not exist"
    );
}

#[test]
fn after_a_reload_a_diff_holds_only_the_change() {
    let sim = start();
    create(&sim, json!({"iface": "bond0.10", "type": "vlan", "vlan-id": 99}));
    create(&sim, json!({"iface": "vmbr1", "type": "bridge", "autostart": 1, "bridge_ports": "bond0.10"}));
    sim.call("PUT", NETWORK, json!({})).unwrap();
    let vlan = &truth(&sim)["running"]["bond0.10"];
    assert_eq!(
        [&vlan["vlan-id"], &vlan["vlan-raw-device"], &vlan["active"]],
        [&json!("10"), &json!("bond0"), &json!(1)]
    );
    sim.call("PUT", BRIDGE, json!({"type": "bridge", "mtu": 1400})).unwrap();
    let diff = changes(&sim).unwrap();
    assert_eq!(diff.lines().skip(2).filter(|line| line.starts_with(['+', '-'])).collect::<Vec<_>>(), ["+\tmtu 1400"]);
}

#[test]
fn an_update_has_the_traps_of_the_real_one() {
    let sim = start();
    create(
        &sim,
        json!({"iface": "vmbr1", "type": "bridge", "cidr": "10.0.0.1/24", "cidr6": "fd00::1/64", "comments": "a "}),
    );
    let update = |params| sim.call("PUT", BRIDGE, params).map(|_| get(&sim, BRIDGE)).unwrap();
    assert_eq!(get(&sim, BRIDGE)["netmask"], "24");
    let bridge = update(json!({"type": "bridge", "bridge_vlan_aware": 0, "delete": "address"}));
    let kept =
        json!({"method": "manual", "cidr": "10.0.0.1/24", "cidr6": null, "bridge_vlan_aware": 1, "comments": "a\n"});
    for (key, value) in kept.as_object().unwrap() {
        assert_eq!(&bridge[key], value, "{key}");
    }
    let bridge = update(json!({"type": "bridge", "delete": "cidr,bridge_vlan_aware"}));
    assert!(
        ["cidr", "address", "bridge_vlan_aware", "bridge_vids"].iter().all(|key| bridge[key].is_null()),
        "{bridge}"
    );
}

#[test]
fn every_edit_checks_the_whole_file() {
    let sim = start();
    for (params, ending) in [
        (json!({"iface": "vmbr0", "type": "bridge"}), "iface: interface already exists"),
        (json!({"iface": "br1", "type": "bridge", "gateway": "10.0.0.1"}), "already exists on interface 'vmbr0'."),
        (
            json!({"iface": "br1", "type": "bridge", "bridge_ports": "enp2s0"}),
            "enp2s0 is already used on interface 'vmbr0'.",
        ),
        (json!({"iface": "br1", "type": "bridge", "bridge_ports": "eno9"}), "unable to find bridge port 'eno9'"),
        (json!({"iface": "bond1", "type": "bond", "slaves": "eno9"}), "slave 'eno9' ('' != 'eth or bond')"),
        (json!({"iface": "eno9.5", "type": "vlan"}), "vlan 'eno9.5' - unable to find parent 'eno9'"),
        (json!({"iface": "eno1.5", "type": "vlan", "mtu": 9000}), "mtu 1500 is lower than 'eno1.5' - mtu 9000"),
    ] {
        let refusal = refusal(&sim, "POST", NETWORK, params);
        assert!(refusal.ends_with(ending), "{refusal}");
    }
    assert_eq!(changes(&sim), None);
    create(&sim, json!({"iface": "vlan7", "type": "vlan", "vlan-raw-device": "bond0"}));
    assert_eq!(
        refusal(&sim, "DELETE", "/nodes/pve1/network/bond0", json!({})),
        "vlan 'vlan7' - unable to find parent 'bond0'"
    );
}

#[test]
fn a_failed_reload_is_not_rolled_back() {
    let sim = start();
    create(&sim, json!({"iface": "vmbr1", "type": "bridge", "autostart": 1}));
    control(&sim, "PUT", "/_sim/network", json!({"fail_reloads": 1}));
    assert_eq!(refusal(&sim, "PUT", NETWORK, json!({})), "command 'ifreload -a' failed: exit code 1");
    assert_eq!((changes(&sim), &get(&sim, BRIDGE)["type"]), (None, &json!("bridge")));
    assert!(truth(&sim)["running"]["vmbr1"].is_null());
    sim.call("PUT", NETWORK, json!({})).unwrap();
    assert_eq!(get(&sim, BRIDGE)["active"], 1);
}

#[test]
fn reloads_collide_only_on_one_node() {
    let sim = start();
    fault(&sim, json!({"method": "PUT", "effect": "task_hold"}));
    Client::admin(&sim).send("PUT", NETWORK, "").data();
    assert_eq!(refusal(&sim, "PUT", NETWORK, json!({})), "command 'ifreload -a' failed: exit code 89");
    sim.call("PUT", "/nodes/pve2/network", json!({})).unwrap();
    assert_eq!([&truth(&sim)["reloads"], &truth(&sim)["max_concurrent_reloads"]], [2, 2]);
}

#[test]
fn a_reload_can_cut_its_node_off() {
    let sim = start();
    let client = Client::admin(&sim);
    control(&sim, "PUT", "/_sim/network", json!({"drop_connections": true, "outage": "1h"}));
    sim.call("PUT", "/nodes/pve2/network", json!({})).unwrap();
    assert_eq!([client.get("/nodes/pve2/version").status, client.get("/nodes/pve3/version").status], [595, 200]);
    sim.call("PUT", NETWORK, json!({})).unwrap();
    assert!(client.try_send("GET", "/version", "").is_none());
}

#[test]
fn an_ipv6_address_must_be_one_that_a_host_can_have() {
    let sim = crate::support::start();
    for (address, kind) in
        [("2001:db8::1/64", "DOCUMENTATION"), ("ff02::1/64", "MULTICAST"), ("4000::1/64", "RESERVED")]
    {
        let bridge = json!({"iface": "vmbr9", "type": "bridge", "cidr6": address});
        assert!(refusal(&sim, "POST", "/nodes/pve1/network", bridge).contains(kind));
    }
}
