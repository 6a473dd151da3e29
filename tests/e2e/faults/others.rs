//! Each fault at each request of a file upload and of a network change.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;
use serde_json::Value;

use super::{cause, merged, mishaps, outages};

/// Every step is a change of its own. `FERROX_FAULT_STRIDE=1` has every pair of fault and request.
fn sweep(hcl: impl Fn(&Lab, usize) -> String, check: impl Fn(&Lab, usize)) {
    scenario(|lab| {
        lab.log_in_as_root();
        lab.apply(&hcl(lab, 0));
        lab.clear_requests();
        lab.write(&hcl(lab, 1));
        lab.run(&["apply", "-auto-approve"]).expect(0);
        let length = lab.sim.requests().len() - 2;

        let outages = outages().into_iter().take(scale("FERROX_OUTAGES", 1) as usize);
        let outages = outages.map(|[strike, mend]| (json!({"effect": "call", "call": strike}), Some(mend)));
        let faults = mishaps()
            .into_iter()
            .map(|mishap| (mishap, None))
            .chain(outages)
            .chain([(json!({"effect": "hold"}), None)]);
        let cases = faults.flat_map(|fault| (0..length).map(move |position| (fault.clone(), position)));
        let mut struck = 0;
        for (step, ((fault, mend), position)) in (2..).zip(cases.step_by(scale("FERROX_FAULT_STRIDE", 7) as usize)) {
            println!("{fault} at request {position}");
            lab.write(&hcl(lab, step));
            let rule = lab.fault(merged(json!({"path": "/nodes/*", "skip": position}), &fault));
            let mut running = lab.start(&["apply", "-auto-approve"]);
            if fault["effect"] == "hold" {
                eventually(|| running.has_ended() || lab.control("GET", &rule, Value::Null)["fired"] == 1);
                running.interrupt();
                struck += usize::from(lab.control("GET", &rule, Value::Null)["fired"] == 1);
                lab.control("DELETE", "faults", Value::Null);
            }
            running.wait();
            struck += lab
                .control("GET", "faults", Value::Null)
                .as_array()
                .unwrap()
                .iter()
                .filter(|rule| rule["fired"] == 1)
                .count();
            lab.control("DELETE", "faults", Value::Null);
            mend.inspect(|mend| cause(lab, mend));
            assert_eq!(lab.instances().len(), 1);
            lab.run(&["apply", "-auto-approve"]).expect(0);
            check(lab, step);
        }
        assert!(struck >= length / 2, "only {struck} faults struck");
    });
}

#[test]
fn a_file_upload() {
    sweep(
        |lab, step| {
            lab.file("a.iso", format!("content {step}"));
            resource(
                "proxmox_virtual_environment_file",
                "a",
                r#"node_name = "pve2"; datastore_id = "local"; source_file { path = "a.iso" }"#,
            )
        },
        |lab, step| {
            assert_eq!(lab.volumes("pve2"), ["local:iso/a.iso"]);
            assert_eq!(
                lab.control("GET", "nodes/pve2/volumes/local:iso/a.iso", Value::Null)["content"],
                format!("content {step}")
            );
        },
    );
}

#[test]
fn a_network_change() {
    sweep(
        |_, step| {
            resource(
                "proxmox_network_linux_bridge",
                "a",
                &format!("node_name = \"pve2\"; name = \"vmbr1\"; timeout_reload = 15; mtu = {}", 1300 + step),
            )
        },
        |lab, step| {
            let network = crate::network::network(lab, "pve2");
            assert_eq!(network["staged"], Value::Null);
            assert!(network["running"]["vmbr1"].to_string().contains(&(1300 + step).to_string()), "{network}");
        },
    );
}
