//! A guest restarts once, gracefully, and only for a pending change.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

/// Starts, graceful shutdowns and hard stops.
fn power(lab: &Lab) -> [u64; 3] {
    ["starts", "shutdowns", "hard_stops"].map(|count| lab.guest(100)[count].as_u64().unwrap())
}

#[test]
fn only_a_pending_change_restarts() {
    scenario(|lab| {
        let hcl = |cpu: &str| vm(100, &format!("hotplug = \"disk,network,usb,cpu\"; cpu {{ {cpu} }}"));
        lab.apply(&hcl("cores = 2; hotplugged = 2"));
        lab.apply(&hcl("cores = 4; hotplugged = 2")).assert_says("will be restarted");
        assert_eq!((power(lab), &lab.guest(100)["pending"]), ([2, 1, 0], &json!({})));
        lab.apply(&hcl("cores = 4; hotplugged = 3")).assert_silent_on("will be restarted");
        lab.assert_config(100, json!({"cores": 4, "vcpus": 3}));
        assert_eq!(power(lab), [2, 1, 0]);
        lab.destroy();
        assert_eq!((lab.count("POST", "status/stop"), lab.vmids()), (0, vec![]));
    });
}

#[test]
fn the_power_is_cut_only_after_the_timeout_and_that_is_said() {
    scenario(|lab| {
        lab.script("100", json!({"ignores_shutdown": true}));
        lab.apply(&vm(100, "timeout_shutdown_vm = 1"));
        lab.apply(&vm(100, "timeout_shutdown_vm = 1; started = false")).assert_says("VM 100 was powered off");
        assert_eq!(power(lab), [1, 0, 1]);
    });
}

#[test]
fn a_pending_change_does_not_undo_a_resize() {
    anywhere(&[], |lab, [id]| {
        let hcl = |rest: &str| vm(id, &format!("reboot_after_update = false; {}", disk("scsi0", rest)));
        lab.apply(&hcl("size = 1"));
        let starts = lab.starts(id);
        lab.apply(&hcl("size = 2; cache = \"writeback\"")).assert_says("needs a restart").assert_says("scsi0");
        assert_eq!((lab.starts(id), &lab.guest(id)["status"]), (starts, &json!("running")));
        lab.api("POST", &format!("/nodes/$NODE/qemu/{id}/status/stop"), json!({}));
        lab.api("POST", &format!("/nodes/$NODE/qemu/{id}/status/start"), json!({}));
        lab.assert_config(id, json!({"scsi0": "cache=writeback,size=2G"}));
    });
}

#[test]
fn a_running_ha_guest_is_destroyed_in_one_run() {
    scenario(|lab| {
        lab.script("100", json!({"ha_managed": true, "shutdown_delay_ms": 500}));
        lab.apply(&vm(100, ""));
        lab.api("POST", "/cluster/ha/resources", json!({"sid": "vm:100"}));
        lab.destroy();
        assert_eq!((lab.vmids(), lab.get("/cluster/ha/resources")), (vec![], json!([])));
    });
}
