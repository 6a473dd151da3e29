//! The SDN applier answers for every node's reload.

use serde_json::{Value, json};

use crate::harness::hcl::*;
use crate::harness::*;

fn hcl() -> String {
    let applier = resource("proxmox_sdn_applier", "a", "depends_on = [proxmox_sdn_zone_simple.a]");
    resource("proxmox_sdn_zone_simple", "a", "id = \"lab\"") + &applier
}

#[test]
fn each_node_that_did_not_reload_is_named_and_the_next_apply_tries_again() {
    scenario(|lab| {
        lab.control("PUT", "nodes/pve2/network", json!({"fail_reloads": 1}));
        lab.control("PUT", "nodes/pve3", json!({"online": false}));
        let run = lab.apply_fails(&hcl());
        run.assert_says("pve2: vmbr0 : error: vmbr0: simulated failure").assert_says("pve3: proxy handler failed");
        run.assert_silent_on("pve1:");
        assert_eq!(lab.plan().changes(), [("proxmox_sdn_applier.a", "created")]);
        lab.control("PUT", "nodes/pve3", json!({"online": true}));
        lab.apply_again();
        let reloads = ["pve2", "pve3"].map(|node| lab.control("GET", &format!("nodes/{node}/network"), Value::Null));
        assert_eq!(
            reloads.map(|node| json!([node["reloads"], node["failed_reloads"]])),
            [json!([2, 1]), json!([1, 0])]
        );
        lab.control("PUT", "nodes/pve1/network", json!({"fail_reloads": 1}));
        lab.apply_fails("").assert_says("pve1: vmbr0 : error: vmbr0: simulated failure");
        lab.destroy();
    });
}

#[test]
fn a_login_that_cannot_see_the_reloads_still_learns_of_a_node_that_is_offline() {
    scenario(|lab| {
        lab.log_in_as(json!({"user": "ci@pve", "grants": {"/sdn": ["SDN.Allocate", "SDN.Audit"]}}));
        lab.control("PUT", "nodes/pve3", json!({"online": false}));
        lab.apply_fails(&hcl()).assert_says("pve3: proxy handler failed");
        lab.control("PUT", "nodes/pve3", json!({"online": true}));
        lab.apply_again();
    });
}
