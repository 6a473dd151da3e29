//! Proxmox reserves a vmid, and then cannot start the task that would fill it.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

const NO_WORKER: &str = "got no worker upid - start worker failed";

/// The next POST to `path` leaves a VM with this vmid and nothing but a lock.
fn reserve_and_fail(lab: &Lab, path: &str, vmid: u32) {
    let reserve = json!({"method": "POST", "path": "/nodes/pve1/qemu", "params": {"vmid": vmid}});
    let lock =
        json!({"method": "PUT", "path": format!("/nodes/pve1/qemu/{vmid}/config"), "params": {"lock": "create"}});
    for call in [reserve, lock] {
        lab.fault(json!({"method": "POST", "path": path, "effect": "call", "call": call}));
    }
    lab.fault(json!({"method": "POST", "path": path, "effect": "error", "message": NO_WORKER}));
}

#[test]
fn with_a_fixed_vmid_the_error_says_what_was_left_and_how_to_remove_it() {
    scenario(|lab| {
        lab.make_template(9000, json!({"scsi0": "local-lvm:1"}));
        for (vmid, path, body) in
            [(207, "/nodes/pve1/qemu", ""), (208, "/nodes/pve1/qemu/9000/clone", "clone { vm_id = 9000 }")]
        {
            reserve_and_fail(lab, path, vmid);
            let cure = format!("qm unlock {vmid} && qm destroy {vmid}");
            let first = lab.apply_fails(&vm(vmid, body));
            first.assert_says(NO_WORKER).assert_says(&format!("this failed create left VM {vmid}")).assert_says(&cure);
            lab.provider("preflight = \"off\"");
            lab.apply_fails(&vm(vmid, body))
                .assert_says("locked and empty")
                .assert_says(&cure)
                .assert_silent_on("import");
            assert_eq!((lab.guest(vmid)["config"]["lock"].as_str(), lab.instances().len()), (Some("create"), 0));
        }
        lab.destroy();
    });
}

#[test]
fn with_a_drawn_vmid_the_apply_warns_and_takes_another() {
    scenario(|lab| {
        reserve_and_fail(lab, "/nodes/pve1/qemu", 100);
        let run = lab.apply(&on_node(VM, "a", "name = \"web\""));
        assert_eq!(run.warnings(), ["A failed create left VM 100 behind, and another vmid is used"]);
        run.assert_says(NO_WORKER).assert_says("qm unlock 100 && qm destroy 100");
        assert_eq!(lab.vmids(), [100, 101]);
        lab.assert_config(101, json!({"name": "web"}));
    });
}

#[test]
fn a_create_that_reserved_nothing_is_sent_again() {
    scenario(|lab| {
        lab.add_images();
        for path in ["/nodes/pve1/qemu", "/nodes/pve1/lxc"] {
            lab.fault(json!({"method": "POST", "path": path, "effect": "error", "message": NO_WORKER, "times": 2}));
        }
        assert_eq!(lab.apply(&(vm(100, "") + &container(101, "started = false"))).warnings(), [""; 0]);
        assert_eq!(lab.vmids(), [100, 101]);
    });
}
