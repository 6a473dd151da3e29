//! The actions, as their examples have them.

use serde_json::json;

use crate::examples;
use crate::harness::hcl::*;
use crate::harness::*;

/// Gives the examples a guest of this kind.
fn configure(lab: &Lab, kind: &str, body: &str) -> String {
    let actions = examples::joined(lab, "actions")
        .replace(VM, kind)
        .replace("\"pve2\"", "\"$OTHER_NODE\"")
        .replace("\"local\"", "\"$FILE_STORAGE\"");
    on_node(kind, "database", body) + &actions
}

fn invoke(lab: &Lab, verb: &str) -> Run {
    lab.run(&["apply", "-auto-approve", &format!("-invoke=action.proxmox_guest_{verb}.database")])
}

#[test]
#[ignore = "needs Terraform 1.14"]
fn each_action_does_its_work_on_a_vm_and_on_a_container() {
    let root = format!(
        "unprivileged = true; operating_system {{ template_file_id = \"{ARCHIVE}\" }}; disk {{ datastore_id = \"shared\" }}"
    );
    for (kind, api_name, body) in [
        (VM, "qemu", disk("scsi0", "datastore_id = \"shared\"; file_format = \"qcow2\"")),
        (CONTAINER, "lxc", root.replace("shared", "local-zfs")),
    ] {
        with_actions(|lab| {
            lab.add_images();
            lab.apply(&configure(lab, kind, &format!("vm_id = 100; memory {{ dedicated = 512 }}; {body}")));
            let facts =
                || ["status", "starts", "node"].map(|fact| lab.guest(100)[fact].to_string().replace('"', "")).join(" ");
            invoke(lab, "shutdown").expect(0).assert_says("100 is off");
            invoke(lab, "reboot").expect(1).assert_says("is not running");
            assert_eq!(facts(), "stopped 1 pve1");
            for verb in ["start", "start", "reboot", "snapshot"] {
                invoke(lab, verb).expect(0);
            }
            invoke(lab, "snapshot").expect(1).assert_says("It has one named before-upgrade");
            assert_eq!(facts(), "running 3 pve1");

            lab.api("PUT", &format!("/nodes/pve1/{api_name}/100/config"), json!({"memory": 700}));
            invoke(lab, "rollback").expect(0);
            lab.assert_config(100, json!({"memory": 512}));
            invoke(lab, "backup").expect(0).assert_says("The backup is local:backup/vzdump-");
            invoke(lab, "migrate").expect(0).assert_says("100 is on pve2");
            assert_eq!(facts(), if kind == VM { "running 4 pve2" } else { "running 5 pve2" });
        });
    }
}

#[test]
#[ignore = "needs Terraform 1.14"]
fn an_action_spares_a_borrowed_volume_and_a_stranger_and_reports_progress() {
    with_actions(|lab| {
        lab.apply(&configure(lab, VM, &format!("vm_id = 100; started = false; {}", disk("scsi0", "size = 1"))));
        invoke(lab, "snapshot").expect(0);
        lab.sim.set_delay("task.vzdump", std::time::Duration::from_secs(4));
        invoke(lab, "backup").expect(0).assert_says("Task vzdump has run for");
        lab.make_vm(101, json!({"scsi0": "$STORAGE:vm-100-disk-0"}));
        for verb in ["rollback", "migrate"] {
            invoke(lab, verb).expect(1).assert_says("Guest 101 has");
        }
        for vmid in [101, 100] {
            lab.api("DELETE", &format!("/nodes/pve1/qemu/{vmid}"), json!({}));
        }
        lab.make_vm(100, json!({}));
        invoke(lab, "start").expect(1).assert_says("now belongs to a different VM");
        assert_eq!(lab.guest(100)["status"], "stopped");
    });
}

#[test]
#[ignore = "needs Terraform 1.14"]
fn a_running_vm_goes_back_to_its_snapshot_and_runs_again() {
    anywhere_with_actions(&[Need::OtherNode, Need::Files], |lab, [id]| {
        lab.boot_nothing();
        let system = super::snapshots::capable_disk(lab);
        lab.apply(&configure(lab, VM, &format!("vm_id = {id}; {system}memory {{ dedicated = 64 }}; started = false")));
        invoke(lab, "snapshot").expect(0);
        lab.edit_vm(id, json!({"memory": 96, "tags": "later"}));
        invoke(lab, "start").expect(0);
        invoke(lab, "rollback").expect(0);
        lab.assert_config(id, json!({"memory": 64, "tags": null, "parent": "before-upgrade"}));
        assert_eq!((lab.starts(id), lab.guest(id)["status"].clone()), (2, json!("running")));
        lab.api("POST", &format!("/nodes/$NODE/qemu/{id}/status/stop"), json!({}));
    });
}
