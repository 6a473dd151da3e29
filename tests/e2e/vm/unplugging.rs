//! Devices that a running VM does not give up. Proxmox refuses the write, and yet keeps the removal as pending.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn a_boot_disk_goes_with_the_restart_that_the_plan_showed() {
    anywhere(&[], |lab, [id]| {
        let (first, second) = (disk("scsi0", "size = 1"), disk("scsi1", "size = 1"));
        lab.apply(&vm(id, &format!("{first}{second}boot_order = [\"scsi0\"]")));
        lab.apply(&vm(id, &format!("{second}boot_order = [\"scsi1\"]"))).assert_says("will be restarted");
        lab.assert_config(id, json!({"scsi0": null, "boot": "order=scsi1"}));
        let pending = lab.get(&format!("/nodes/$NODE/qemu/{id}/pending"));
        assert!(pending.as_array().unwrap().iter().all(|entry| entry.get("delete").is_none()), "{pending}");
        assert_eq!(lab.starts(id), 2);
    });
}

#[test]
fn a_busy_card_is_a_warning_and_no_restart_that_the_plan_did_not_show() {
    on_every_release(|lab| {
        lab.script("100", json!({"refuses_unplug": true}));
        let card = "network_device { }; ";
        lab.apply(&vm(100, &card.repeat(2)));
        let run = lab.apply(&vm(100, &format!("{card}name = \"renamed\"")));
        run.assert_says("holds the change to net1 until").assert_silent_on("will be restarted");
        lab.assert_config(100, json!({"name": "renamed"}));
        assert_eq!(lab.starts(100), 1);
    });
}

#[test]
fn a_lasting_disk_is_not_freed_while_its_removal_from_a_vm_is_pending() {
    scenario(|lab| {
        lab.script("100", json!({"refuses_unplug": true}));
        let data = on_node("proxmox_disk", "a", "datastore_id = \"local-lvm\"; name = \"data\"; size = 1");
        let attached = disk(
            "scsi1",
            "datastore_id = \"local-lvm\"; path_in_datastore = proxmox_disk.a.path_in_datastore; size = 1",
        );
        let system = disk("scsi0", "size = 1");
        lab.apply(&(data.clone() + &vm(100, &(system.clone() + &attached))));
        lab.apply(&(data + &vm(100, &system))).assert_says("needs a restart");
        lab.apply_fails(&vm(100, &system)).assert_says("Guest 100 has it attached");
        assert_eq!(lab.volumes("pve1"), ["local-lvm:vm-999999999-data", "local-zfs:vm-100-disk-0"]);

        lab.api("POST", "/nodes/pve1/qemu/100/status/stop", json!({}));
        lab.api("POST", "/nodes/pve1/qemu/100/status/start", json!({}));
        lab.apply_again();
        assert_eq!(lab.volumes("pve1"), ["local-zfs:vm-100-disk-0"]);
    });
}
