//! When the manager cannot do as it is asked, the apply says why at once, and the next one can finish the job.

use pve_sim::Release;

use super::*;

const TIMED_OUT: &str = "Timed out";

#[test]
fn a_migration_that_falls_back_says_why() {
    for (sid, hcl) in BOTH_KINDS {
        scenario(|lab| {
            let hcl = |node| hcl(node, "").replace("shared", "local-lvm");
            apply_under_ha(lab, sid, &hcl("pve1"));
            lab.control("PUT", "storages/local-lvm", json!({"capacity": 0}));
            let run = lab.apply_fails(&hcl("pve2"));
            run.assert_says("100 on pve1, and not on pve2")
                .assert_says("migration aborted")
                .assert_silent_on(TIMED_OUT);
            assert_unharmed(lab, "pve1", "running");
            lab.control("PUT", "storages/local-lvm", json!({"capacity": 1u64 << 40}));
            lab.apply_again();
            assert_unharmed(lab, "pve2", "running");
        });
    }
}

#[test]
fn a_migration_against_a_rule_or_to_a_dead_node_is_explained() {
    scenario(|lab| {
        apply_under_ha(lab, "vm:100", &movable_vm("pve1", ""));
        prefer(lab, "vm:100", "pve1");
        lab.apply_fails(&movable_vm("pve2", "")).assert_says("an HA rule or group prefers another node");
        lab.control("PUT", "nodes/pve3", json!({"online": false}));
        lab.apply_fails(&movable_vm("pve3", "")).assert_says("moves no guest to pve3, whose state is `offline`");
        assert_unharmed(lab, "pve1", "running");
        lab.apply(&movable_vm("pve1", ""));
    });
}

#[test]
fn a_start_that_fails_everywhere_names_the_cause_and_the_cure() {
    for (sid, hcl) in BOTH_KINDS {
        scenario(|lab| {
            apply_under_ha(lab, sid, &hcl("pve1", ""));
            lab.apply(&hcl("pve1", "started = false"));
            lab.script("100", json!({"start_error": "out of memory"}));
            let cure = format!("ha-manager set {sid} --state disabled");
            lab.apply_fails(&hcl("pve1", "started = true")).assert_says("out of memory").assert_says(&cure);
            lab.script("100", json!({}));
            lab.apply_fails(&hcl("pve1", "started = true")).assert_says(&cure);
            lab.api("PUT", &format!("/cluster/ha/resources/{sid}"), json!({"state": "disabled"}));
            await_state(lab, sid, "stopped");
            lab.apply_again();
            assert_unharmed(lab, "pve2", "running");
        });
    }
}

#[test]
fn a_guest_that_the_manager_has_given_up_on_can_be_edited_and_destroyed() {
    scenario(|lab| {
        lab.apply(&movable_vm("pve1", "started = false"));
        lab.script("100", json!({"start_error": "out of memory"}));
        lab.api("POST", "/cluster/ha/resources", json!({"sid": "vm:100", "max_relocate": 0}));
        await_state(lab, "vm:100", "error");
        lab.apply(&movable_vm("pve1", "started = false; tags = [\"a\"]"));
        lab.destroy();
        assert_eq!(lab.vmids(), [0; 0]);
    });
}

#[test]
fn a_container_that_will_not_shut_down_keeps_its_power() {
    scenario(|lab| {
        lab.script("100", json!({"ignores_shutdown": true}));
        apply_under_ha(lab, "ct:100", &movable_container("pve1", "timeout_delete = 1"));
        let run = lab.apply_fails(&movable_container("pve1", "timeout_delete = 1; started = false"));
        run.assert_says("which is still running").assert_says("container did not stop");
        assert_unharmed(lab, "pve1", "running");
        lab.apply(&movable_container("pve1", "timeout_delete = 1"));
    });
}

#[test]
fn a_locked_guest_is_not_sent_into_the_error_state() {
    scenario(|lab| {
        apply_under_ha(lab, "vm:100", &movable_vm("pve1", ""));
        lab.edit_vm(100, json!({"lock": "backup"}));
        lab.apply_fails(&movable_vm("pve1", "started = false")).assert_says("VM 100 is locked (backup)");
        assert_eq!(manager(lab)["services"]["vm:100"]["state"], "started");
        lab.edit_vm(100, json!({"delete": "lock", "skiplock": 1}));
        lab.apply_again();
        assert_unharmed(lab, "pve1", "stopped");
    });
}

#[test]
fn a_frozen_guest_is_not_waited_for_and_gets_its_restart_later() {
    on_release(Release::V9_2, |lab| {
        apply_under_ha(lab, "vm:100", &movable_vm("pve1", "cpu { cores = 1 }"));
        lab.api("POST", "/cluster/ha/status/disarm-ha", json!({"resource-mode": "freeze"}));
        await_state(lab, "vm:100", "freeze");
        lab.apply_fails(&movable_vm("pve1", "cpu { cores = 2 }")).assert_says("ha-manager crm-command arm-ha");
        assert_eq!(lab.count("POST", "status/shutdown"), 0);
        lab.api("POST", "/cluster/ha/status/arm-ha", json!({}));
        await_state(lab, "vm:100", "started");
        lab.apply_again();
        assert_unharmed(lab, "pve1", "running");
        assert_eq!(lab.guest(100)["pending"], json!({}));
    });
}

#[test]
fn a_disarmed_manager_that_has_not_taken_the_guest_on_is_not_waited_for() {
    on_release(Release::V9_2, |lab| {
        lab.apply(&movable_vm("pve1", ""));
        lab.api("POST", "/cluster/ha/status/disarm-ha", json!({"resource-mode": "freeze"}));
        lab.control("POST", "ha/round", Value::Null);
        lab.api("POST", "/cluster/ha/resources", json!({"sid": "vm:100"}));
        lab.apply_fails(&movable_vm("pve2", "")).assert_says("ha-manager crm-command arm-ha");
        lab.api("POST", "/cluster/ha/status/arm-ha", json!({}));
        await_state(lab, "vm:100", "started");
        lab.api("POST", "/cluster/ha/status/disarm-ha", json!({"resource-mode": "ignore"}));
        lab.control("POST", "ha/round", Value::Null);
        lab.apply_again();
        assert_unharmed(lab, "pve2", "running");
    });
}

#[test]
fn a_destroy_that_may_not_purge_leaves_the_guest_running() {
    scenario(|lab| {
        let hcl = movable_vm("pve1", "purge_on_destroy = false");
        apply_under_ha(lab, "vm:100", &hcl);
        lab.apply_fails("").assert_says("cannot be destroyed while it is an HA resource");
        assert_unharmed(lab, "pve1", "running");
        lab.apply(&hcl);
    });
}
