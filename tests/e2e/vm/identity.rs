//! Which VM a resource stands for, and when it leaves the state.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn a_vm_that_ha_moved_is_followed() {
    anywhere(&[Need::OtherNode], |lab, [id]| {
        lab.apply(&vm(id, ""));
        lab.api("POST", &format!("/nodes/$NODE/qemu/{id}/migrate"), json!({"target": "$OTHER_NODE", "online": 1}));
        lab.assert_empty_plan().assert_says("$OTHER_NODE");
        lab.clear_requests();
        lab.apply(&vm(id, "description = \"moved\""));
        assert_eq!(lab.write_lines(), [fill(&format!("PUT /nodes/$OTHER_NODE/qemu/{id}/config"))]);
    });
}

#[test]
fn a_stranger_with_our_vmid_is_never_touched() {
    anywhere(&[Need::Bridge], |lab, [id]| {
        lab.apply(&vm(id, &format!("started = false; {CARD}")));
        lab.api("DELETE", &format!("/nodes/$NODE/qemu/{id}"), json!({}));
        lab.make_vm(id, json!({"net0": "virtio,bridge=$BRIDGE"}));
        lab.clear_requests();
        lab.assert_empty_plan().assert_says(&format!("vmid {id} now belongs to a different VM"));
        lab.write(&vm(id, CARD));
        for arguments in [&["apply", "-auto-approve"][..], &["destroy", "-auto-approve", "-refresh=false"]] {
            lab.run(arguments).expect(1).assert_says(&format!("vmid {id} now belongs to a different VM"));
        }
        lab.assert_no_writes();
        lab.run(&["state", "rm", &format!("{VM}.v{id}")]).expect(0);
        lab.write("");
    });
}

#[test]
fn a_destroy_ends_with_its_task_though_the_vmid_is_reused() {
    scenario(|lab| {
        let hcl = |node: &str| resource(VM, "many", &format!("count = 6; node_name = \"{node}\""));
        lab.apply(&hcl("pve1"));
        lab.apply(&hcl("pve2"));
        assert_eq!((lab.vmids().len(), lab.writes().iter().filter(|write| write.method == "DELETE").count()), (6, 6));
    });
}

#[test]
fn after_an_unclear_create_only_our_own_vm_is_kept() {
    scenario(|lab| {
        let message = "got no worker upid - start worker failed";
        lab.fault(
            json!({"method": "POST", "path": "/nodes/pve1/qemu", "effect": "error", "message": message, "after": true}),
        );
        lab.apply(&vm(150, ""));

        let rival = json!({"method": "POST", "path": "/nodes/pve1/qemu", "params": {"vmid": 151, "name": "rival"}});
        lab.fault(json!({"method": "POST", "path": "/nodes/pve1/qemu", "effect": "call", "call": rival}));
        lab.apply_fails(&(vm(150, "") + &vm(151, ""))).assert_says("vmid 151 is taken");
        lab.destroy();
        assert_eq!(lab.vmids(), [151]);
    });
}

#[test]
fn a_node_that_is_down_drops_nothing_from_the_state() {
    scenario(|lab| {
        lab.apply(&vm(100, "node_name = \"pve2\""));
        lab.control("PUT", "nodes/pve2", json!({"online": false}));
        lab.run(&["apply", "-auto-approve"]).assert_says("pve2 cannot be reached").assert_silent_on("will be created");
        assert_eq!(lab.instances().len(), 1);
        lab.control("PUT", "nodes/pve2", json!({"online": true}));
    });
}

#[test]
fn a_missing_volume_is_not_a_missing_vm() {
    scenario(|lab| {
        lab.apply(&vm(100, "started = false; disk { interface = \"scsi0\" }"));
        let message = "rbd error: rbd: error opening image vm-100-disk-0: (2) No such file or directory";
        lab.fault(json!({"path": "/nodes/pve1/storage/*", "effect": "error", "message": message, "times": 0}));
        lab.assert_empty_plan();
        lab.destroy();
        assert_eq!(lab.vmids(), [0; 0]);
    });
}

#[test]
fn a_pool_membership_is_not_undone_by_its_vm() {
    anywhere(&[], |lab, [id]| {
        lab.api("POST", "/pools", json!({"poolid": "$NAME_PREFIX-p1"}));
        let membership = resource(
            "proxmox_pool_membership",
            "a",
            &format!("pool_id = \"$NAME_PREFIX-p1\"; vm_id = {VM}.v{id}.vm_id"),
        );
        lab.apply(&(vm(id, "") + &membership));
        lab.apply(&(vm(id, "name = \"renamed\"") + &membership));
        assert_eq!(lab.guest(id)["pool"], fill("$NAME_PREFIX-p1"));
    });
}

#[test]
fn thirty_guests_spread_evenly_and_may_move_among_their_nodes() {
    scenario(|lab| {
        lab.apply(&resource(
            VM,
            "many",
            r#"count = 30; allowed_nodes = ["pve1", "pve2", "pve3"]; memory { dedicated = 1024 }"#,
        ));
        let on =
            |node: &str| lab.vmids().into_iter().filter(|vmid| lab.guest(*vmid)["node"] == node).collect::<Vec<_>>();
        assert_eq!(["pve1", "pve2", "pve3"].map(|node| on(node).len()), [10; 3]);
        lab.api("POST", &format!("/nodes/pve1/qemu/{}/migrate", on("pve1")[0]), json!({"target": "pve3", "online": 1}));
        assert_eq!(lab.assert_empty_plan().warnings(), [""; 0]);
    });
}
