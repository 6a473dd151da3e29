//! No request is lost, and none is made harsher.

use super::*;

#[test]
fn a_running_container_changes_node() {
    scenario(|lab| {
        apply_under_ha(lab, "ct:100", &movable_container("pve1", ""));
        lab.apply(&movable_container("pve2", ""));
        assert_unharmed(lab, "pve2", "running");
        assert_eq!((&manager(lab)["dropped_requests"], &lab.guest(100)["starts"]), (&json!(0), &json!(2)));
        lab.destroy();
        assert_eq!((lab.vmids(), lab.get("/cluster/ha/resources")), (vec![], json!([])));
    });
}

#[test]
fn a_vm_migrates_and_restarts_without_losing_its_power() {
    scenario(|lab| {
        apply_under_ha(lab, "vm:100", &movable_vm("pve1", "cpu { cores = 1 }"));
        let run = lab.apply(&movable_vm("pve2", "cpu { cores = 2 }"));
        assert_unharmed(lab, "pve2", "running");
        run.assert_silent_on("powered off");
        let guest = lab.guest(100);
        assert_eq!(json!([guest["shutdowns"], guest["pending"], manager(lab)["dropped_requests"]]), json!([1, {}, 0]));
    });
}

#[test]
fn a_shutdown_that_the_managers_own_move_erases_is_asked_for_again() {
    for (sid, hcl) in BOTH_KINDS {
        scenario(|lab| {
            apply_under_ha(lab, sid, &hcl("pve1", ""));
            move_just_before(lab, "POST", "*/status/shutdown", "pve3");
            lab.apply(&hcl("pve1", "started = false"));
            assert_unharmed(lab, "pve3", "stopped");
            assert_eq!(lab.count("POST", "status/shutdown"), 2);
        });
    }
}

#[test]
fn a_login_that_sees_only_its_guests_is_enough() {
    scenario(|lab| {
        lab.log_in_as(json!({"user": "ci@pve", "grants": {"/": ["Administrator"]}, "without": ["Sys.Audit"]}));
        apply_under_ha(lab, "vm:100", &movable_vm("pve1", "cpu { cores = 1 }"));
        lab.apply(&movable_vm("pve2", "cpu { cores = 2 }"));
        assert_unharmed(lab, "pve2", "running");
    });
}

#[test]
fn a_new_guest_that_is_managed_at_once_starts_and_restarts() {
    scenario(|lab| {
        lab.script("default", json!({"ha_managed": true}));
        lab.control("PUT", "ha", json!({"lag_in_reads": 4}));
        lab.apply(&movable_vm("pve1", "reboot = true"));
        assert_unharmed(lab, "pve1", "running");
        assert_eq!(lab.guest(100)["starts"], 2);
    });
}

#[test]
fn every_type_of_vm_is_destroyed_while_the_manager_moves_it() {
    for (kind, body) in [("proxmox_cloned_vm", "id = 100; clone = { source_vm_id = 9000 }"), ("proxmox_vm", "id = 100")]
    {
        scenario(|lab| {
            lab.make_template(9000, json!({}));
            apply_under_ha(lab, "vm:100", &on_node(kind, "a", body));
            eventually(|| lab.guest(100)["status"] == "running");
            move_just_before(lab, "POST", "*/status/s*", "pve2");
            lab.destroy();
            assert_eq!((lab.vmids(), lab.count("POST", "status/stop")), (vec![9000], 0));
        });
    }
}

#[test]
fn power_that_the_manager_cuts_is_reported() {
    scenario(|lab| {
        lab.script("100", json!({"ignores_shutdown": true}));
        apply_under_ha(lab, "vm:100", &vm(100, "timeout_shutdown_vm = 1"));
        lab.apply(&vm(100, "timeout_shutdown_vm = 1; started = false")).assert_says("VM 100 was powered off");
        assert_eq!((&lab.guest(100)["hard_stops"], lab.count("POST", "status/stop")), (&json!(1), 0));
    });
}
