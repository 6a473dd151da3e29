//! Someone else deletes a guest or a volume while Proxmox goes through its list.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

const NO_CONFIG: &str = "Configuration file 'nodes/pve1/qemu-server/902.conf' does not exist";
const NO_IMAGE: &str = "qemu-img: Could not open '/mnt/images/902/vm-902-disk-0.raw': No such file or directory";

/// Checks that the rule has fired once `run` is over.
fn losing(lab: &Lab, [method, path, effect, message]: [&str; 4], times: u32, run: impl FnOnce()) {
    let rule = lab.fault(json!({"method": method, "path": path, "effect": effect, "message": message, "times": times}));
    run();
    let fired = lab.control("DELETE", &rule, json!(null))["fired"].as_u64().unwrap();
    assert!(fired >= times.max(1).into(), "{method} {path} failed {fired} times");
}

#[test]
fn a_list_of_guests_is_read_again() {
    scenario(|lab| {
        let listing = ["GET", "/nodes/pve1/qemu", "error", NO_CONFIG];
        lab.make_template(9000, json!({"name": "base", "scsi0": "local-lvm:1"}));
        let hcl = vm(100, "clone { name = \"base\" }");
        let search = "data \"proxmox_virtual_environment_vms\" \"all\" {}\n";
        losing(lab, listing, 3, || drop(lab.apply(&(hcl.clone() + search))));
        assert_eq!(lab.guest(100)["status"], "running");
        losing(lab, listing, 3, || drop(lab.assert_empty_plan()));
        losing(lab, listing, 3, || drop(lab.ferrox(&["adopt", "--vmid", "9000", "--out", "found.txt"]).expect(0)));

        // A refresh does without a list that never comes, and still sees the power.
        lab.apply(&hcl);
        lab.control("POST", "guests/100/power-off", json!({}));
        losing(lab, listing, 0, || drop(lab.apply_again()));
        assert_eq!(lab.guest(100)["status"], "running");
    });
}

#[test]
fn adopt_passes_over_a_guest_that_goes_after_the_listing() {
    scenario(|lab| {
        [100, 101].into_iter().for_each(|vmid| lab.make_vm(vmid, json!({})));
        let call = json!({"method": "DELETE", "path": "/nodes/pve1/qemu/101", "params": {}});
        lab.fault(json!({"method": "GET", "path": "/nodes/pve1/qemu/101/config", "effect": "call", "call": call}));
        let run = lab.ferrox(&["adopt", "--no-networks", "--out", "found.txt"]).expect(0);
        run.assert_says("Guest 101 was deleted meanwhile").assert_says("Wrote 1 resource to");
    });
}

#[test]
fn a_storage_is_listed_again_and_an_allocation_repeated() {
    scenario(|lab| {
        let content = "/nodes/pve1/storage/local/content";
        let disk = on_node("proxmox_disk", "a", "datastore_id = \"local\"; name = \"data\"; size = 1");
        let hcl = disk + &spread("data \"proxmox_files\" \"a\" { node_name = \"pve1\"; datastore_id = \"local\" }");
        losing(lab, ["POST", content, "error", NO_IMAGE], 2, || drop(lab.apply(&hcl)));
        assert_eq!(lab.volumes("pve1"), ["local:999999999/vm-999999999-data.raw"]);
        losing(lab, ["GET", content, "error", NO_IMAGE], 4, || drop(lab.assert_empty_plan()));
    });
}

#[test]
fn a_task_that_loses_the_race_runs_again() {
    scenario(|lab| {
        let template = vm(116, "template = true; disk { interface = \"scsi0\"; datastore_id = \"local\" }");
        let both = template.clone() + &vm(117, &format!("started = false; clone {{ vm_id = {VM}.v116.vm_id }}"));
        losing(lab, ["POST", "/nodes/pve1/qemu", "task_error", NO_IMAGE], 2, || drop(lab.apply(&template)));
        losing(lab, ["POST", "/nodes/pve1/qemu/116/clone", "task_error", NO_IMAGE], 2, || drop(lab.apply(&both)));
        assert_eq!((lab.vmids(), lab.volumes("pve1").len()), (vec![116, 117], 2));

        // A disk of its own that is missing will be missing the next time too.
        let own = NO_IMAGE.replace("902", "117");
        lab.clear_requests();
        losing(lab, ["DELETE", "/nodes/pve1/qemu/117", "task_error", &own], 0, || {
            lab.apply_fails(&template).assert_says("vm-117-disk-0");
        });
        assert_eq!(lab.count("DELETE", "/qemu/117"), 1);

        losing(lab, ["DELETE", "/nodes/pve1/qemu/116", "task_error", NO_IMAGE], 2, || drop(lab.destroy()));
        assert_eq!((lab.vmids(), lab.volumes("pve1")), (vec![], vec![]));
    });
}
