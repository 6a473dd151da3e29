//! A guest that the manager puts on another node is followed.

use super::*;

#[test]
fn a_restart_that_is_rebalanced_ends_on_the_other_node() {
    scenario(|lab| {
        apply_under_ha(lab, "vm:100", &movable_vm("pve1", "cpu { cores = 1 }"));
        lab.make_vm(101, json!({}));
        lab.api("POST", "/cluster/ha/resources", json!({"sid": "vm:101"}));
        await_state(lab, "vm:101", "started");
        lab.api("PUT", "/cluster/options", json!({"crs": "ha-rebalance-on-start=1"}));
        lab.apply(&movable_vm("pve1", "cpu { cores = 2 }")).assert_says("started VM 100 on pve2, not on pve1");
        assert_unharmed(lab, "pve2", "running");
    });
}

#[test]
fn a_start_follows_a_rule_or_a_group() {
    scenario(|lab| {
        apply_under_ha(lab, "ct:100", &movable_container("pve1", ""));
        lab.apply(&movable_container("pve1", "started = false"));
        prefer(lab, "ct:100", "pve3");
        lab.apply(&movable_container("pve1", "started = true"));
        assert_unharmed(lab, "pve3", "running");
    });
}

#[test]
fn a_start_that_fails_on_one_node_is_followed_to_the_next() {
    scenario(|lab| {
        lab.api("POST", "/nodes/pve2/network", json!({"iface": "vmbr7", "type": "bridge", "autostart": 1}));
        lab.api("PUT", "/nodes/pve2/network", json!({}));
        lab.script("100", json!({"ha_managed": true}));
        lab.apply(&movable_vm("pve1", "network_device { bridge = \"vmbr7\" }"));
        assert_unharmed(lab, "pve2", "running");
    });
}

#[test]
fn a_move_in_the_middle_of_an_update_is_waited_for() {
    for (sid, hcl) in BOTH_KINDS {
        scenario(|lab| {
            lab.log_in_as(json!({"user": "ci@pve", "grants": {"/": ["Administrator"]}, "without": ["Sys.Audit"]}));
            apply_under_ha(lab, sid, &hcl("pve1", ""));
            lab.control("PUT", "delays", json!({"task.qmigrate": "3s"}));
            move_just_before(lab, "PUT", "*/config", "pve2");
            lab.apply(&hcl("pve1", "tags = [\"a\"]"));
            assert_unharmed(lab, "pve2", "running");
            lab.assert_config(100, json!({"tags": "a"}));
        });
    }
}

#[test]
fn a_guest_that_was_recovered_from_a_dead_node_is_managed_where_it_is() {
    scenario(|lab| {
        apply_under_ha(lab, "vm:100", &movable_vm("pve2", "cpu { cores = 1 }"));
        lab.control("PUT", "nodes/pve2", json!({"online": false}));
        eventually(|| manager(lab)["services"]["vm:100"]["node"] == "pve1" && lab.guest(100)["status"] == "running");
        lab.apply(&movable_vm("pve2", "cpu { cores = 2 }"));
        let guest = lab.guest(100);
        assert_eq!(json!([guest["node"], guest["status"], guest["pending"]]), json!(["pve1", "running", {}]));
    });
}

#[test]
fn a_disk_changes_storage_after_the_move_since_the_manager_takes_no_map() {
    scenario(|lab| {
        let hcl = |node: &str, storage: &str| movable_vm(node, "").replace("shared", storage);
        apply_under_ha(lab, "vm:100", &hcl("pve1", "local-lvm"));
        lab.apply(&hcl("pve2", "local-zfs"));
        assert_unharmed(lab, "pve2", "running");
        lab.assert_config(100, json!({"scsi0": "local-zfs:vm-#-disk-0"}));
    });
}

#[test]
fn a_move_just_before_the_restart_or_the_wait_for_the_agent_is_followed() {
    scenario(|lab| {
        let guest = "agent { enabled = true; timeout = \"2m\" }; network_device { }";
        let hcl = |cores: u32| movable_vm("pve1", &format!("{guest}; cpu {{ cores = {cores} }}"));
        apply_under_ha(lab, "vm:100", &hcl(1));
        lab.script("100", json!({"agent_after_queries": 3}));
        move_just_before(lab, "GET", "*/pending", "pve2");
        move_just_before(lab, "GET", "/nodes/pve2/*/network-get-interfaces", "pve3");
        lab.write(&hcl(2));
        let run = lab.run(&["apply", "-auto-approve", "-refresh=false"]).expect(0);
        assert!(run.warnings().iter().all(|warning| *warning == "VM 100 will be restarted"), "{}", run.text);
        assert_unharmed(lab, "pve3", "running");
        assert_eq!(lab.guest(100)["pending"], json!({}));
    });
}
