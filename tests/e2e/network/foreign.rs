//! Changes that someone else left staged.

use serde_json::{Value, json};

use super::{NEEDS, interface, network, reloads, running, stage};
use crate::harness::{Lab, anywhere, scenario};

fn stage_new_address(lab: &Lab) {
    stage(lab, "PUT", "vmbr0", json!({"type": "bridge", "cidr": "127.0.0.77/24"}));
}

#[test]
fn a_foreign_change_is_neither_activated_nor_discarded_unless_the_provider_says_so() {
    scenario(|lab| {
        stage_new_address(lab);
        let before = network(lab, "pve1");
        let stopped = lab.apply_fails(&interface("bridge", "vmbr5", ""));
        assert_eq!(stopped.warnings(), ["Network changes are already staged on pve1"]);
        assert_eq!(stopped.errors(), ["Someone else has staged network changes on pve1"]);
        stopped.assert_says("vmbr0: -cidr 127.0.0.1/24, +cidr 127.0.0.77/24");
        assert_eq!((network(lab, "pve1"), lab.write_lines().len()), (before, 0));

        lab.provider("activate_foreign_network_changes = true");
        lab.apply_again().assert_says("The reload will activate them too");
        assert_eq!([&running(lab)["vmbr0"]["cidr"], &running(lab)["vmbr5"]["type"]], ["127.0.0.77/24", "bridge"]);
    });
}

#[test]
fn an_applier_activates_only_what_its_plan_showed() {
    let hcl = |mtu: u32, trigger: u32| {
        interface("bridge", "vmbr1", &format!("reload = false; mtu = {mtu}"))
            + &format!(
                "resource \"proxmox_network_applier\" \"a\" {{\nnode_name = \"pve1\"\ntriggers = {{ n = {trigger} }}\n\
                 depends_on = [proxmox_network_linux_bridge.vmbr1]\n}}\n"
            )
    };
    scenario(|lab| {
        lab.apply(&hcl(1400, 1));
        lab.apply(&hcl(1300, 1));
        lab.plan().assert_says("vmbr1: -mtu 1400, +mtu 1300");

        lab.write(&hcl(1300, 2));
        lab.run(&["plan", "-out=saved"]).expect(0);
        stage_new_address(lab);
        lab.run(&["apply", "saved"]).expect(1).assert_says("+cidr 127.0.0.77/24").assert_silent_on("+mtu 1300");
        assert_eq!(reloads(lab), [1, 0, 0]);

        lab.apply_again().assert_says("+cidr 127.0.0.77/24");
        assert_eq!([&running(lab)["vmbr0"]["cidr"], &running(lab)["vmbr1"]["mtu"]], ["127.0.0.77/24", "1300"]);

        lab.destroy().assert_says("The deletion of vmbr1 on pve1 is only staged");
        assert_ne!(network(lab, "pve1")["staged"], Value::Null);
    });
}

#[test]
fn a_deletion_that_is_only_staged_keeps_the_interface_in_state() {
    anywhere(&NEEDS, |lab, []| {
        lab.apply(&interface("bridge", "vmbr1", ""));
        stage(lab, "DELETE", "vmbr1", json!({}));
        let stopped = lab.run(&["apply", "-auto-approve"]).expect(1);
        assert_eq!(stopped.changes(), [("proxmox_network_linux_bridge.vmbr1", "updated in-place")]);
        stopped.assert_says("vmbr1: deleted");
        lab.api("DELETE", "/nodes/$NODE/network", json!({}));
    });
}
