//! The edits of a `proxmox_disk`.

use serde_json::json;

use super::*;

fn lasting(label: &str, place: &str) -> String {
    on_node("proxmox_disk", label, &format!("{place}; name = \"$NAME_PREFIX-data\"; size = 1"))
}

const HERE: &str = "datastore_id = \"$STORAGE\"";

fn attached(slot: &str) -> String {
    disk(
        slot,
        "datastore_id = proxmox_disk.d.datastore_id; path_in_datastore = proxmox_disk.d.path_in_datastore; size = 1",
    )
}

/// Applies once or twice.
fn apply_patiently(lab: &Lab, hcl: &str) {
    lab.write(hcl);
    if lab.run(&["apply", "-auto-approve"]).code != 0 {
        lab.apply_again();
    }
}

#[test]
fn it_goes_together_with_its_block_by_the_second_apply() {
    anywhere_on_every_cli(&[], |lab, [id]| {
        lab.apply(&(lasting("d", HERE) + &vm(id, &(attached("scsi1") + OFF))));
        apply_patiently(lab, &vm(id, OFF));
        lab.assert_config(id, json!({"scsi1": null}));
        assert_eq!(lab.disks("$NODE"), [""; 0]);
    });
}

#[test]
fn it_is_never_pulled_from_a_guest_that_keeps_it() {
    anywhere(&[], |lab, [id]| {
        lab.apply(&(lasting("d", HERE) + &vm(id, &(attached("scsi1") + OFF))));
        let data = volid(lab, id, "scsi1");
        lab.write(&vm(id, &(attach("scsi1", &data) + OFF)));
        for _ in 0..2 {
            lab.run(&["apply", "-auto-approve"]).assert_says("is in use");
        }
        assert_eq!((volid(lab, id, "scsi1"), lab.volumes("$NODE")), (data.clone(), vec![data]));
        lab.destroy();
    });
}

#[test]
fn it_stays_while_its_detach_is_pending() {
    anywhere(&[], |lab, [id]| {
        let hcl = |disks: &str| vm(id, &format!("reboot_after_update = false; stop_on_destroy = true; {disks}"));
        lab.apply(&(lasting("d", HERE) + &hcl(&attached("sata1"))));
        lab.apply(&(lasting("d", HERE) + &hcl(""))).assert_says("needs a restart");
        lab.apply_fails(&hcl("")).assert_says("attached until its next start");
        assert_eq!(lab.disks("$NODE").len(), 1);
        for verb in ["stop", "start"] {
            lab.api("POST", &format!("/nodes/$NODE/qemu/{id}/status/{verb}"), json!({}));
        }
        lab.apply_again();
        assert_eq!(lab.disks("$NODE"), [""; 0]);
    });
}

#[test]
fn it_stays_while_a_snapshot_names_it() {
    scenario(|lab| {
        lab.apply(&(lasting("d", HERE) + &vm(100, &attached("scsi1"))));
        lab.api("POST", "/nodes/pve1/qemu/100/snapshot", json!({"snapname": "before"}));
        lab.apply(&(lasting("d", HERE) + &vm(100, "")));
        lab.apply_fails(&vm(100, "")).assert_says("in its snapshot before");
        assert_eq!(lab.disks("pve1").len(), 1);
        lab.api("DELETE", "/nodes/pve1/qemu/100/snapshot/before", json!({}));
        lab.apply_again();
    });
}

#[test]
fn a_new_storage_gives_the_guest_a_new_disk_in_one_apply() {
    anywhere(&[Need::OtherStorage], |lab, [id]| {
        let guest = vm(id, &(attached("scsi1") + OFF));
        lab.apply(&(lasting("d", HERE) + &guest));
        lab.apply(&(lasting("d", "datastore_id = \"$OTHER_STORAGE\"") + &guest));
        assert!(volid(lab, id, "scsi1").starts_with(&fill("$OTHER_STORAGE:")));
        assert_eq!(lab.volumes("$NODE"), [volid(lab, id, "scsi1")]);
    });
}

#[test]
fn its_namesake_on_another_node_is_another_disk() {
    anywhere(&[Need::OtherNode], |lab, [id]| {
        let first = lasting("d", HERE) + &vm(id, &(attached("scsi1") + OFF));
        lab.apply(&(first.clone() + &lasting("e", &format!("node_name = \"$OTHER_NODE\"; {HERE}"))));
        lab.apply(&first);
        assert_eq!((lab.disks("$NODE").len(), lab.disks("$OTHER_NODE").len()), (1, 0));
        let moved = first.replace(&fill("\"$NODE\""), "\"$OTHER_NODE\"");
        lab.plan_fails(&moved).assert_says("Proxmox cannot move this volume to another node");
    });
}

#[test]
fn a_node_that_is_down_keeps_no_local_disk_of_another() {
    scenario(|lab| {
        lab.apply(&lasting("d", HERE));
        lab.api("POST", "/nodes/pve2/qemu", json!({"vmid": 101}));
        lab.control("PUT", "nodes/pve2", json!({"online": false}));
        lab.destroy();
        assert_eq!(lab.disks("pve1"), [""; 0]);
    });
}

#[test]
fn its_name_may_end_like_a_cloud_init_drives() {
    anywhere(&[], |lab, [id]| {
        let cloud_init = "initialization { datastore_id = \"$STORAGE\" }";
        lab.apply(
            &(lasting("d", HERE).replace("-data", "-cloudinit") + &vm(id, &(attached("scsi1") + OFF + cloud_init))),
        );
        assert!(volid(lab, id, "scsi1").contains("999999999") && volid(lab, id, "ide2").contains(&id.to_string()));
    });
}

#[test]
fn its_guest_can_neither_become_a_template_nor_grow_it() {
    anywhere(&[], |lab, [id]| {
        let hcl = |more: &str| lasting("d", HERE) + &vm(id, &(attached("scsi1") + OFF + more));
        lab.apply(&hcl(""));
        lab.plan_fails(&hcl("template = true")).assert_says("cannot become a template");
        lab.plan_of(&hcl("").replace("path_in_datastore\nsize = 1", "path_in_datastore\nsize = 2"))
            .assert_says("This does not grow scsi1");
    });
}
