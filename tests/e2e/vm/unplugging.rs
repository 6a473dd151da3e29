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
    scenario(|lab| {
        lab.script("100", json!({"refuses_unplug": true}));
        let card = "network_device { }; ";
        lab.apply(&vm(100, &card.repeat(2)));
        let run = lab.apply(&vm(100, &format!("{card}name = \"renamed\"")));
        run.assert_says("holds the change to net1 until").assert_silent_on("will be restarted");
        lab.assert_config(100, json!({"name": "renamed"}));
        assert_eq!(lab.starts(100), 1);
    });
}
