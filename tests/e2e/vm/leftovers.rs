//! A destroy that cannot free a disk says so.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

const DISKS: &str = "disk { interface = \"scsi0\"; datastore_id = \"local-lvm\" }; \
                     disk { interface = \"scsi1\"; datastore_id = \"local-zfs\" }";

fn set_disabled(lab: &Lab, is_disabled: bool) {
    lab.control("PUT", "storages/local-lvm", json!({"disabled": is_disabled}));
}

#[test]
fn a_disk_that_stays_behind_is_named_with_the_command_that_frees_it() {
    on_every_release(|lab| {
        lab.apply(&vm(100, DISKS));
        set_disabled(lab, true);
        let run = lab.destroy();
        assert_eq!(run.warnings(), ["VM 100 is destroyed, but has left disks behind"]);
        run.assert_says("pvesm free local-lvm:vm-100-disk-0").assert_silent_on("pvesm free local-zfs");
        set_disabled(lab, false);
        assert_eq!((lab.vmids(), lab.volumes("pve1")), (vec![], vec!["local-lvm:vm-100-disk-0".to_owned()]));
    });
}

#[test]
fn it_is_named_too_when_the_reply_to_the_destroy_is_lost() {
    scenario(|lab| {
        lab.apply(&vm(100, DISKS));
        set_disabled(lab, true);
        lab.fault(json!({"method": "DELETE", "path": "/nodes/pve1/qemu/100", "effect": "cut", "after": true}));
        lab.destroy().assert_says("pvesm free local-lvm:vm-100-disk-0");
    });
}

#[test]
fn a_container_stays_until_its_volumes_can_be_freed() {
    scenario(|lab| {
        lab.add_images();
        lab.apply(&container(100, "disk { datastore_id = \"local-lvm\" }"));
        set_disabled(lab, true);
        lab.apply_fails("").assert_says("is disabled");
        assert_eq!(lab.vmids(), [100]);
        set_disabled(lab, false);
        lab.destroy();
        assert!(!lab.volumes("pve1").iter().any(|volume| volume.contains("-100-")));
    });
}
