//! Lasting disks that grow, and sizes that are no whole GiB.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

fn lasting(size: &str) -> String {
    on_node("proxmox_disk", "a", &format!("datastore_id = \"$STORAGE\"; name = \"$NAME_PREFIX-data\"; size = {size}"))
}

const ATTACHED: &str = "path_in_datastore = proxmox_disk.a.path_in_datastore; size = proxmox_disk.a.size";

fn mebibytes(lab: &Lab) -> u64 {
    let listed = lab.api("GET", "/nodes/$NODE/storage/$STORAGE/content", json!({"vmid": 999_999_999}));
    listed[0]["size"].as_u64().unwrap() >> 20
}

#[test]
fn a_lasting_disk_grows_alone_and_under_a_running_vm() {
    anywhere_on_every_release(&[Need::Disposable], |lab, [id]| {
        lab.boot_nothing();
        lab.apply(&lasting("provider::proxmox::size_in_gib(\"512M\")"));
        assert_eq!(mebibytes(lab), 512);
        lab.apply(&lasting("1"));
        assert_eq!((mebibytes(lab), lab.vmids()), (1024, vec![]));

        let guest = vm(id, &disk("scsi1", ATTACHED));
        lab.apply(&(lasting("1") + &guest));
        let content = lab.content(id, "scsi1");
        for (size, expected) in [("1.5", "size=1536M"), ("3", "size=3G")] {
            assert_eq!(lab.apply(&(lasting(size) + &guest)).warnings(), [""; 0]);
            lab.assert_config(id, json!({"scsi1": expected}));
        }
        assert_eq!((mebibytes(lab), lab.starts(id), lab.content(id, "scsi1")), (3072, 1, content));
        lab.plan_fails(&(lasting("2.5") + &guest)).assert_says("cannot shrink a volume");
    });
}

#[test]
fn a_disk_does_not_grow_under_two_running_vms() {
    scenario(|lab| {
        let guests = vm(100, &disk("scsi1", ATTACHED)) + &vm(101, &disk("scsi1", ATTACHED));
        lab.apply(&(lasting("1") + &guests));
        lab.apply_fails(&(lasting("2") + &guests)).assert_says("both run with it");
        assert_eq!(mebibytes(lab), 1024);
        lab.write(&(lasting("1") + &guests));
    });
}

#[test]
fn a_guests_disk_may_be_a_fraction_of_a_gib() {
    anywhere(&[Need::Containers], |lab, [id, other]| {
        let hcl = |size: &str| {
            vm(id, &format!("started = false; {}", disk("scsi0", &format!("size = {size}"))))
                + &container(other, &format!("started = false; disk {{ datastore_id = \"$STORAGE\"; size = {size} }}"))
        };
        for (size, expected) in [("0.5", "size=512M"), ("1.25", "size=1280M")] {
            lab.apply(&hcl(size));
            lab.assert_config(id, json!({"scsi0": expected}));
            lab.assert_config(other, json!({"rootfs": expected}));
        }
        lab.reimport(&format!("{VM}.v{id}"), &id.to_string());
        lab.plan_fails(&hcl("1.125")).assert_says("cannot shrink");
        lab.apply(&hcl("2"));
        lab.assert_config(id, json!({"scsi0": "size=2G"}));
    });
}
