//! No volume is freed, moved or renamed while another guest uses it.

use serde_json::json;

use super::*;

#[test]
fn a_vm_is_not_destroyed_under_one_that_took_its_disk_over() {
    anywhere(&[], |lab, [old, new]| {
        lab.apply(&vm(old, &(disks(&["scsi0", "scsi1"]) + OFF)));
        let data = volid(lab, old, "scsi1");
        let heir = vm(new, &(attach("scsi1", &data) + OFF));
        lab.apply(&(vm(old, &(disks(&["scsi0"]) + OFF)) + &heir));
        lab.apply_fails(&heir).assert_says(&format!("Guest {new} has {data} attached. Detach it there first"));
        assert!(lab.volumes("$NODE").contains(&data));
        lab.destroy();
        assert_eq!(lab.disks("$NODE"), [""; 0]);
    });
}

#[test]
fn a_container_is_not_destroyed_under_one_that_mounts_its_volume() {
    anywhere(&[Need::Containers], |lab, [old, new]| {
        lab.apply(&container(old, &(mount("/data", "$STORAGE") + ROOT_DISK + OFF)));
        let data = volid(lab, old, "mp0");
        let heir = container(new, &(mount("/srv", &data) + ROOT_DISK + OFF));
        lab.apply(&(container(old, &format!("{ROOT_DISK}{OFF}")) + &heir));
        lab.apply_fails(&heir).assert_says("cannot be destroyed while another guest uses its disk");
        assert!(lab.volumes("$NODE").contains(&data));
        lab.destroy();
    });
}

#[test]
fn a_snapshot_keeps_a_volume_although_its_guest_descends_from_none() {
    anywhere(&[Need::SharedStorage], |lab, [owner, other]| {
        lab.apply(&vm(
            owner,
            &(disk("scsi0", "size = 1; file_format = \"qcow2\"; datastore_id = \"$SHARED_STORAGE\"") + OFF),
        ));
        let (data, snapshots) = (volid(lab, owner, "scsi0"), format!("/nodes/$NODE/qemu/{other}/snapshot"));
        lab.make_vm(other, json!({}));
        lab.api("POST", &snapshots, json!({"snapname": "bare"}));
        lab.edit_vm(other, json!({"scsi0": data}));
        lab.api("POST", &snapshots, json!({"snapname": "attached"}));
        lab.api("POST", &format!("{snapshots}/bare/rollback"), json!({}));
        lab.api("DELETE", &format!("{snapshots}/bare"), json!({}));
        assert!(lab.guest(other)["config"].get("parent").is_none());
        lab.apply_fails("").assert_says(&format!("Guest {other} has {data} in its snapshot attached"));
        lab.api("DELETE", &format!("{snapshots}/attached"), json!({}));
        lab.apply("");
    });
}

#[test]
fn a_guest_that_this_apply_has_made_on_an_empty_node_keeps_its_volume() {
    scenario(|lab| {
        let shared = disk("scsi0", "size = 1; datastore_id = \"shared\"") + OFF;
        lab.apply(&(vm(100, &shared) + &vm(101, &shared)));
        let data = volid(lab, 101, "scsi0");
        // The first move has the guests counted, and the second comes after the new guest.
        let moved = disk("scsi0", "size = 1; datastore_id = \"local-lvm\"") + OFF;
        let heir = vm(102, &format!("node_name = \"pve2\"; depends_on = [{VM}.v100]; {}{OFF}", attach("scsi0", &data)));
        let last = |disk: &str| vm(101, &format!("depends_on = [{VM}.v102]; {disk}"));
        let first = vm(100, &moved) + &heir;
        lab.apply_fails(&(first.clone() + &last(&moved))).assert_says(&format!("Guest 102 has {data} attached"));
        assert_eq!(volid(lab, 101, "scsi0"), data);
        lab.apply(&(first + &last(&shared)));
    });
}

#[test]
fn a_disk_that_another_guest_uses_keeps_its_name() {
    scenario(|lab| {
        let hcl = |start: &str, storage: &str| {
            vm(
                100,
                &format!(
                    "{start}; migrate = true; {}",
                    disk("scsi0", &format!("size = 1; datastore_id = \"{storage}\""))
                ),
            )
        };
        lab.apply(&hcl("", "local-lvm"));
        lab.make_vm(101, json!({"scsi0": volid(lab, 100, "scsi0")}));
        lab.clear_requests();
        for edit in
            [hcl("", "local-zfs"), hcl("node_name = \"pve2\"", "local-lvm"), hcl("template = true", "local-lvm")]
        {
            lab.apply_fails(&edit).assert_says("Another guest uses a disk of VM 100");
        }
        lab.assert_no_writes();
        lab.write(&hcl("", "local-lvm"));
    });
}

#[test]
fn a_disk_that_only_bears_the_vmid_goes_with_a_vm_and_with_a_container() {
    anywhere(&[Need::Containers, Need::SharedStorage], |lab, [a, b]| {
        let sweeps = "delete_unreferenced_disks_on_destroy = true; ";
        lab.apply(&(vm(a, &(disks(&["scsi0"]) + OFF)) + &container(b, &format!("{ROOT_DISK}{sweeps}{OFF}"))));
        for vmid in [a, b] {
            let stray = json!({"vmid": vmid, "filename": format!("vm-{vmid}-disk-7.raw"), "size": "4M"});
            lab.api("POST", "/nodes/$NODE/storage/$SHARED_STORAGE/content", stray);
        }
        lab.apply("");
        assert_eq!(lab.disks("$NODE"), [""; 0]);
    });
}

#[test]
fn nothing_is_swept_by_a_login_that_cannot_see_every_guest() {
    scenario(|lab| {
        lab.apply(&vm(100, ""));
        lab.api(
            "POST",
            "/nodes/pve1/storage/local-lvm/content",
            json!({"vmid": 100, "filename": "vm-100-keep", "size": "1G"}),
        );
        lab.make_vm(200, json!({"scsi0": "local-lvm:vm-100-keep"}));
        let all = ["Administrator"];
        lab.log_in_as(json!({"user": "ci@pve", "grants": {"/vms/100": all, "/storage": all, "/nodes": all}}));
        lab.destroy().assert_says("cannot see every guest").assert_says("vm-100-keep");
        assert_eq!(lab.disks("pve1"), ["local-lvm:vm-100-keep"]);
    });
}

#[test]
fn with_a_node_down_a_guest_goes_with_its_own_disks_and_the_unused_ones_are_named() {
    scenario(|lab| {
        let shared = disk("scsi1", "size = 1; datastore_id = \"shared\"");
        lab.apply(&vm(100, &(disks(&["scsi0"]) + &shared)));
        lab.apply(&vm(100, &disks(&["scsi0"])));
        lab.api("POST", "/nodes/pve2/qemu", json!({"vmid": 101}));
        lab.control("PUT", "nodes/pve2", json!({"online": false}));
        lab.destroy().assert_says("Node pve2 cannot be reached").assert_says("unused0");
        assert_eq!(lab.disks("pve1"), [""; 0]);
    });
}

#[test]
fn a_reference_to_a_mounts_volume_shares_that_volume() {
    anywhere(&[Need::Containers], |lab, [keeper, app]| {
        let shared = format!("{CONTAINER}.c{keeper}.mount_point[0]");
        let mounted = format!("mount_point {{ path = \"/srv\"; volume = {shared}.volume; size = {shared}.size }}; ");
        lab.apply(
            &(container(keeper, &(mount("/data", "$STORAGE") + ROOT_DISK + OFF))
                + &container(app, &(mounted + ROOT_DISK))),
        );
        let data = (volid(lab, keeper, "mp0"), lab.content(keeper, "mp0"));
        replace(lab, &format!("{CONTAINER}.c{app}"));
        assert_eq!((volid(lab, app, "mp0"), lab.content(app, "mp0")), data);
    });
}
