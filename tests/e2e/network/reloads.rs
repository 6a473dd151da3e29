//! Many interfaces on three nodes, with reloads that are slow and drop connections.

use serde_json::{Value, json};

use super::{NODES, interface, network, reloads, running};
use crate::harness::{Lab, on_every_cli, scenario};

const SIXTY_INTERFACES: &str = r#"
locals {
  networks = { for pair in setproduct(["pve1", "pve2", "pve3"], range(10, 20)) : join(":", pair) => pair }
}
resource "proxmox_virtual_environment_network_linux_vlan" "this" {
  for_each  = local.networks
  node_name = each.value[0]
  name      = "bond0.${each.value[1]}"
}
resource "proxmox_virtual_environment_network_linux_bridge" "this" {
  for_each  = local.networks
  node_name = each.value[0]
  name      = "vmbr${each.value[1]}"
  ports     = [proxmox_virtual_environment_network_linux_vlan.this[each.key].name]
}"#;

fn make_reloads_disruptive(lab: &Lab) {
    lab.control("PUT", "network", json!({"extra_duration": "2s", "drop_connections": true}));
}

/// Each node runs a VLAN and a bridge for just these tags, and had one reload at a time.
#[track_caller]
fn assert_runs(lab: &Lab, tags: std::ops::Range<u32>) {
    for node in NODES {
        let network = network(lab, node);
        assert_eq!([&network["staged"], &network["max_concurrent_reloads"]], [&Value::Null, &json!(1)], "{node}");
        for tag in 10..20 {
            let [vlan, bridge] = [format!("bond0.{tag}"), format!("vmbr{tag}")].map(|name| &network["running"][name]);
            let expected = tags.contains(&tag).then(|| json!([1, 1, format!("bond0.{tag}")]));
            let found = json!([vlan["active"], bridge["active"], bridge["bridge_ports"]]);
            assert_eq!(found, expected.unwrap_or(json!([null, null, null])), "tag {tag} on {node}");
        }
    }
}

/// Runs the CLI, and returns the reloads that it caused on each node.
#[track_caller]
fn count(lab: &Lab, arguments: &[&str]) -> Vec<u64> {
    let before = reloads(lab);
    lab.run(arguments).expect(0);
    let caused: Vec<u64> = reloads(lab).iter().zip(before).map(|(after, before)| after - before).collect();
    println!("{}: {} reloads {caused:?} for {arguments:?}", lab.cli, caused.iter().sum::<u64>());
    caused
}

#[test]
fn sixty_interfaces_share_their_reloads() {
    on_every_cli(|lab| {
        make_reloads_disruptive(lab);
        lab.write(SIXTY_INTERFACES);
        assert!(count(lab, &["apply", "-auto-approve"]).iter().sum::<u64>() <= 24);
        assert_runs(lab, 10..20);
        count(lab, &["destroy", "-auto-approve", "-parallelism=50"]);
        assert_runs(lab, 0..0);
        assert!(count(lab, &["apply", "-auto-approve", "-parallelism=50"]).iter().sum::<u64>() <= 24);
        assert_runs(lab, 10..20);
    });
}

#[test]
fn the_applier_example_reloads_each_node_once() {
    let use_tags = |lab: &Lab, tags: std::ops::Range<u32>| {
        let vlans: Value = tags.map(|tag| (tag.to_string(), "guests")).collect();
        lab.file("terraform.tfvars.json", json!({"vlans": vlans}).to_string());
    };
    on_every_cli(|lab| {
        make_reloads_disruptive(lab);
        ["versions.tf", "provider.tf"].iter().for_each(|name| lab.file(name, ""));
        lab.write(include_str!("../../../examples/network-applier/main.tf"));
        for tags in [10..19, 10..20, 12..20] {
            use_tags(lab, tags.clone());
            assert_eq!(count(lab, &["apply", "-auto-approve"]), [1, 1, 1]);
            assert_runs(lab, tags);
        }
        assert_eq!(lab.assert_empty_plan().warnings(), [""; 0]);
        let before = reloads(lab);
        lab.destroy();
        assert_eq!(reloads(lab), before.map(|count| count + 1));
        assert_runs(lab, 0..0);
    });
}

#[test]
fn a_failed_reload_fails_all_that_it_covered_until_the_next_apply() {
    let names = ["vmbr1", "vmbr2", "vmbr3"];
    let bridges = |mtu: u32| names.map(|name| interface("bridge", name, &format!("mtu = {mtu}"))).concat();
    on_every_cli(|lab| {
        for (hcl, mtu) in [(bridges(1400), json!("1400")), (bridges(1300), json!("1300")), (String::new(), Value::Null)]
        {
            lab.control("PUT", "network", json!({"fail_reloads": 100}));
            let failed = lab.apply_fails(&hcl);
            assert_eq!(failed.errors(), ["Could not reload the network of pve1"; 3], "{}", failed.text);
            failed.assert_says("ifreload -a").assert_says("Apply again");
            assert_ne!(running(lab)["vmbr1"]["mtu"], mtu);

            lab.control("PUT", "network", json!({"fail_reloads": 0}));
            lab.run(&["apply", "-auto-approve"]).expect(0);
            assert_eq!(names.map(|name| running(lab)[name]["mtu"].clone()), [(); 3].map(|()| mtu.clone()));
        }
    });
}

#[test]
fn a_reload_whose_reply_is_lost_is_not_repeated() {
    scenario(|lab| {
        lab.fault(json!({"method": "PUT", "path": "/nodes/pve1/network", "effect": "cut", "after": true}));
        lab.fault(json!({"method": "POST", "path": "/nodes/pve1/network", "effect": "cut", "after": true}));
        lab.apply(&interface("bridge", "vmbr1", ""));
        assert_eq!(lab.write_lines(), ["POST /nodes/pve1/network", "PUT /nodes/pve1/network"]);
        assert_eq!(running(lab)["vmbr1"]["active"], 1);
    });
}
