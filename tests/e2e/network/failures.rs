//! Bad input, missing privileges, unknown values and interruptions.

use std::time::Duration;

use serde_json::{Value, json};

use super::{NEEDS, assert_holds, interface, network, reloads, running};
use crate::harness::{anywhere, scenario};

#[test]
fn what_proxmox_would_drop_or_refuse_fails_at_plan() {
    let cases = [
        ("bridge", "vmbr1", r#"vids = "10""#, "without vlan_aware = true"),
        ("bridge", "vmbr2", r#"gateway6 = "2001:db8::1""#, "without address6"),
        ("bond", "bond1", r#"slaves = ["eno1"]; bond_primary = "eno1""#, "active-backup"),
        ("bond", "bond2", r#"slaves = ["eno2"]; bond_xmit_hash_policy = "layer2""#, "balance-xor"),
        ("vlan", "eno1.10", "vlan = 11", "The name eno1.10 says otherwise"),
        ("vlan", "lab", "vlan = 12", "This VLAN needs interface"),
    ];
    scenario(|lab| {
        let hcl: String = cases.iter().map(|(kind, name, arguments, _)| interface(kind, name, arguments)).collect();
        let plan = lab.plan_fails(&(hcl + &interface("bridge", "vmbr3", "").replace("pve1", "pve9")));
        cases.iter().for_each(|(.., phrase)| _ = plan.assert_says(phrase));
        plan.assert_says("Set node_name to one of pve1, pve2, pve3");

        lab.apply_fails(&interface("bridge", "vmbr1", r#"ports = ["eno9"]"#)).assert_says("unable to find bridge port");
        assert_eq!((lab.instances().len(), reloads(lab)), (0, [0, 0, 0]));
        lab.write("");
    });
}

#[test]
fn a_bridge_that_the_list_hides_is_found() {
    scenario(|lab| {
        let user =
            lab.control("POST", "users", json!({"user": "net@pve", "grants": {"/nodes": ["Sys.Audit", "Sys.Modify"]}}));
        lab.set_env("PROXMOX_VE_API_TOKEN", user["token"].as_str());
        lab.apply(&interface("bridge", "vmbr1", "mtu = 1400"));
        lab.reimport("proxmox_network_linux_bridge.vmbr1", "pve1:vmbr1");
        lab.apply(&interface("bridge", "vmbr1", "mtu = 1300"));
        assert_eq!(running(lab)["vmbr1"]["mtu"], "1300");
        lab.destroy();
        assert_eq!(running(lab)["vmbr1"], Value::Null);
    });
}

#[test]
fn values_may_be_unknown_at_plan() {
    let hcl = |ports: &str, aware: bool| {
        format!("resource \"terraform_data\" \"p\" {{ input = {{ ports = {ports}, aware = {aware}, tag = 5 }} }}\n")
            + &interface(
                "bridge",
                "vmbr1",
                "ports = terraform_data.p.output.ports; vlan_aware = terraform_data.p.output.aware",
            )
            + &interface("vlan", "lab", r#"interface = "bond0"; vlan = terraform_data.p.output.tag"#)
    };
    anywhere(&NEEDS, |lab, []| {
        lab.apply(&hcl(r#"["eno1", "eno2"]"#, true));
        assert_holds(&running(lab)["vmbr1"], json!({"bridge_ports": "eno1 eno2", "bridge_vlan_aware": 1}));
        lab.apply(&hcl(r#"["eno3"]"#, false));
        assert_holds(&running(lab)["vmbr1"], json!({"bridge_ports": "eno3", "bridge_vlan_aware": null}));
        assert_eq!(running(lab)["lab"]["vlan-id"], "5");
    });
}

#[test]
fn a_bridge_stays_in_state_when_the_read_after_its_create_fails() {
    scenario(|lab| {
        let break_reads = json!({"method": "GET", "path": "/nodes/pve1/network*", "effect": "error", "times": 0, "message": "broken"});
        let call = json!({"method": "POST", "path": "/_sim/faults", "params": break_reads});
        lab.fault(json!({"method": "POST", "path": "/nodes/pve1/network", "effect": "call", "call": call}));
        lab.apply_fails(&interface("bridge", "vmbr1", "")).assert_says("broken");
        assert_eq!(lab.state("proxmox_network_linux_bridge.vmbr1")["id"], "pve1:vmbr1");

        lab.control("DELETE", "faults", Value::Null);
        lab.apply_again();
        assert_eq!(running(lab)["vmbr1"]["active"], 1);
        assert!(!lab.write_lines().contains(&"DELETE /nodes/pve1/network".to_owned()));
    });
}

#[test]
fn an_interrupted_or_killed_apply_is_finished_by_the_next() {
    scenario(|lab| {
        for (name, effect, method) in [("vmbr1", "task_hold", "PUT"), ("vmbr2", "hold", "POST")] {
            let is_interrupt = effect == "task_hold";
            let rule =
                json!({"method": method, "path": "/nodes/pve1/network", "effect": effect, "after": !is_interrupt});
            let fault = lab.fault(rule);
            lab.file(&format!("{name}.tf"), interface("bridge", name, "mtu = 1400"));
            let mut apply = lab.start(&["apply", "-auto-approve"]);
            while lab.control("GET", &fault, Value::Null)["fired"] == 0 && !apply.has_ended() {
                std::thread::sleep(Duration::from_millis(20));
            }
            if is_interrupt {
                apply.interrupt();
            } else {
                apply.kill_providers();
            }
            assert_ne!(apply.wait().code, 0);
            assert_eq!(lab.state(&format!("proxmox_network_linux_bridge.{name}")).is_null(), !is_interrupt);

            lab.control("DELETE", &fault, Value::Null);
            lab.apply_again();
            assert_eq!(running(lab)[name]["mtu"], "1400");
        }
        assert_eq!(network(lab, "pve1")["max_concurrent_reloads"], 1);
    });
}

#[test]
fn an_edit_that_would_end_dhcp_is_refused() {
    scenario(|lab| {
        let file = "auto vmbr0\niface vmbr0 inet dhcp\n\tbridge-ports eno1\n";
        lab.control("PUT", "nodes/pve1/network", json!({"file": file}));
        lab.write(
            &(interface("bridge", "vmbr0", "")
                + "import {\nto = proxmox_network_linux_bridge.vmbr0\nid = \"pve1:vmbr0\"\n}\n"),
        );
        lab.run(&["apply", "-auto-approve"]).expect(0);
        lab.plan_fails(&interface("bridge", "vmbr0", "mtu = 1400")).assert_says("without losing its address");

        lab.file("more.tf", interface("bridge", "vmbr1", ""));
        lab.apply_again();
        assert_eq!(running(lab)["vmbr0"]["method"], "dhcp");
    });
}
