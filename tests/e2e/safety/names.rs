//! Neither a name nor a position tells which volume or card is which.

use serde_json::json;

use super::*;

#[test]
fn a_mount_whose_block_leaves_a_clone_keeps_its_data() {
    anywhere(&[Need::Containers, Need::OtherStorage], |lab, [template, plain, crowded]| {
        let source = json!({
            "vmid": template, "ostemplate": "$ARCHIVE", "unprivileged": 1, "rootfs": "$STORAGE:1", "mp0": "$STORAGE:1,mp=/data",
        });
        lab.api("POST", "/nodes/$NODE/lxc", source);
        lab.api("POST", &format!("/nodes/$NODE/lxc/{template}/template"), json!({}));
        let clone = |vmid, mounts: &str| container(vmid, &format!("clone {{ vm_id = {template} }}; {mounts}"));
        let (data, cache) = (mount("/data", "$OTHER_STORAGE"), mount("/cache", "$STORAGE"));
        lab.apply(&(clone(plain, &data) + &clone(crowded, &data)));
        let held = || [plain, crowded].map(|vmid| (volid(lab, vmid, "mp0"), lab.content(vmid, "mp0")));
        let before = held();
        lab.apply(&(clone(plain, &data) + &clone(crowded, &(data.clone() + &cache))));
        lab.apply(&(clone(plain, "") + &clone(crowded, &cache)));
        assert_eq!((held(), mount_key(lab, crowded, "/data")), (before, "mp0".to_owned()));
        lab.destroy();
    });
}

#[test]
fn disks_that_are_named_by_their_paths_keep_their_slots_through_moves() {
    anywhere(&[Need::OtherStorage], |lab, [id]| {
        let slots = ["scsi0", "scsi1"];
        lab.apply(&vm(id, &(disks(&slots) + OFF)));
        let (names, before) = (slots.map(|slot| volid(lab, id, slot)), slots.map(|slot| lab.content(id, slot)));
        for storages in [["$STORAGE"; 2], ["$STORAGE", "$OTHER_STORAGE"], ["$OTHER_STORAGE"; 2]] {
            let block = |index: usize| attach(slots[index], &names[index].replace(&fill("$STORAGE"), storages[index]));
            lab.apply(&vm(id, &(block(0) + &block(1) + OFF)));
            assert_eq!(slots.map(|slot| lab.content(id, slot)), before);
            assert_ne!(volid(lab, id, "scsi0"), volid(lab, id, "scsi1"));
        }
        lab.assert_config(id, json!({"unused0": null}));
    });
}

#[test]
fn a_mount_gets_the_data_of_a_removed_one_only_where_that_is_clear() {
    anywhere(&[Need::Containers], |lab, [id]| {
        let hcl = |mounts: &[(&str, &str)]| {
            container(id, &(mounts.iter().map(|(path, volume)| mount(path, volume)).collect::<String>() + ROOT_DISK))
        };
        lab.apply(&hcl(&[("/old", "$STORAGE"), ("/db", "$STORAGE")]));
        let at = |path| volid(lab, id, &mount_key(lab, id, path));
        let (old, db) = (at("/old"), at("/db"));
        lab.plan_fails(&hcl(&[("/database", "$STORAGE")]))
            .assert_says("It is not clear which data /database is to have");
        lab.plan_fails(&hcl(&[("/b", "$STORAGE"), ("/a", "$STORAGE")])).assert_says("It is not clear");
        lab.apply(&hcl(&[("/db", "$STORAGE"), ("/old", "$STORAGE")]));
        lab.apply(&hcl(&[("/database", &db)]));
        assert_eq!((at("/database"), volid(lab, id, "unused0")), (db, old));
    });
}

#[test]
fn an_ignored_size_stays_with_its_disk() {
    anywhere_on_every_cli(&[], |lab, [id, other]| {
        let (large, small) = (disk("scsi0", "size = 2"), disk("sata0", "size = 1"));
        let neighbour = vm(other, &(disk("sata0", "size = 2") + &disk("scsi0", "size = 1") + OFF));
        let hcl = |disks: String| vm(id, &(disks + OFF + "lifecycle { ignore_changes = [disk[0].size] }")) + &neighbour;
        lab.apply(&hcl(large.clone() + &small));
        lab.clear_requests();
        lab.apply(&hcl(small.clone() + &large));
        lab.write(&hcl(large + &small));
        lab.reimport(&format!("{VM}.v{id}"), &format!("$NODE/{id}"));
        lab.assert_no_writes();
    });
}

#[test]
fn reordered_cards_never_trade_their_macs() {
    anywhere(&[Need::Bridge, Need::Containers], |lab, [id, ct]| {
        let card = |vlan: &u8| format!("network_device {{ bridge = \"$BRIDGE\"; vlan_id = {vlan} }}; ");
        let interface = |vlan: &u8| format!("network_interface {{ name = \"eth{vlan}\"; bridge = \"$BRIDGE\" }}; ");
        let hcl = |cards: [u8; 2], interfaces: [u8; 2]| {
            vm(id, &(cards.iter().map(card).collect::<String>() + OFF))
                + &container(ct, &(interfaces.iter().map(interface).collect::<String>() + ROOT_DISK + OFF))
        };
        lab.apply(&hcl([1, 2], [1, 2]));
        lab.plan_fails(&hcl([2, 1], [1, 2])).assert_says("It is not clear which card");
        let interfaces = || ["net0", "net1"].map(|key| lab.guest(ct)["config"][key].clone());
        let [first, second] = interfaces();
        lab.apply(&hcl([1, 2], [2, 1])).assert_says("eth1 goes from net0 to net1");
        assert_eq!(interfaces(), [second, first]);
    });
}

#[test]
fn an_image_for_a_slot_that_the_template_fills_gets_a_warning() {
    scenario(|lab| {
        lab.add_images();
        lab.make_template(9000, json!({"scsi0": "local-zfs:4"}));
        let image = disk("scsi0", &format!("import_from = \"{IMAGE}\"; size = 10"));
        lab.save_plan(&vm(100, &format!("clone {{ vm_id = 9000 }}; {image}")))
            .assert_says("scsi0 will have the template's content");
        lab.apply_saved().expect(0);
    });
}

#[test]
fn an_option_that_the_bus_lacks_fails_no_clone() {
    anywhere(&[], |lab, [template, id]| {
        lab.make_template(template, json!({}));
        let disks = "disk = { virtio0 = { datastore_id = \"$STORAGE\"; size_gb = 1; ssd = true } }";
        let body = format!("id = {id}; {OFF}clone = {{ source_vm_id = {template} }}; {disks}");
        lab.apply(&on_node("proxmox_cloned_vm", "a", &body)).assert_says("`ssd` has no effect");
        lab.assert_config(id, json!({"virtio0": "size=1G,!ssd"}));
    });
}

#[test]
fn a_block_that_comes_back_before_the_restart_keeps_its_data() {
    scenario(|lab| {
        lab.add_images();
        let hcl = |disks: &str, mounts: &str| {
            let never = "reboot_after_update = false; ";
            vm(100, &format!("{never}{disks}")) + &container(101, &format!("{never}{mounts}"))
        };
        let whole = hcl(&disks(&["sata1"]), &mount("/a", "$STORAGE"));
        lab.apply(&whole);
        let before = [100, 101].map(|vmid| lab.guest(vmid));
        lab.apply(&hcl("", "")).assert_says("needs a restart");
        lab.apply(&whole).assert_says_each(["sata1 of VM 100 keeps its data", "/a of container 101 keeps its data"]);
        for (vmid, before) in (100..).zip(before) {
            let after = lab.guest(vmid);
            assert_eq!((&after["volumes"], &after["pending_deletes"]), (&before["volumes"], &json!([])));
        }
    });
}

#[test]
fn the_name_of_a_volume_that_has_moved_is_given_to_no_other() {
    anywhere(&[Need::Containers, Need::OtherStorage], |lab, [id]| {
        let hcl = |mounts: &str| container(id, &format!("{ROOT_DISK}{OFF}{mounts}"));
        lab.apply(&hcl(&mount("/a", "$STORAGE")));
        let name = volid(lab, id, "mp0");
        lab.apply(&hcl(&mount("/a", &name)));
        let elsewhere = json!({"volume": "mp0", "storage": "$OTHER_STORAGE", "delete": 1});
        lab.api("POST", &format!("/nodes/$NODE/lxc/{id}/move_volume"), elsewhere);
        lab.clear_requests();
        lab.apply_fails(&hcl(&(mount("/a", &name) + &mount("/b", "$STORAGE"))))
            .assert_says(&format!("There is no volume {name}"));
        lab.assert_no_writes();
        lab.destroy();
    });
}

#[test]
fn two_disks_trade_their_slots_only_while_their_vm_is_off() {
    anywhere(&[], |lab, [id]| {
        lab.apply(&vm(id, &disks(&["scsi0", "scsi1"])));
        let [first, second] = ["scsi0", "scsi1"].map(|slot| volid(lab, id, slot));
        lab.apply(&vm(id, &(attach("scsi0", &second) + &attach("scsi1", &first)))).assert_says("will be restarted");
        assert_eq!((["scsi0", "scsi1"].map(|slot| volid(lab, id, slot)), lab.starts(id)), ([second, first], 2));
    });
}

#[test]
fn a_file_takes_the_place_of_a_disk_from_the_template() {
    anywhere(&[], |lab, [template, owner, id]| {
        lab.make_template(template, json!({"scsi0": "$STORAGE:2", "scsi1": "$STORAGE:2"}));
        lab.make_vm(owner, json!({"scsi0": "$STORAGE:1", "scsi1": "$STORAGE:1"}));
        for slots in [&["scsi0"][..], &["scsi0", "scsi1"]] {
            let files: String =
                slots.iter().map(|slot| format!("{slot} = {{ file = \"{}\" }}; ", volid(lab, owner, slot))).collect();
            let body = format!("id = {id}; {OFF}clone = {{ source_vm_id = {template} }}; disk = {{ {files} }}");
            lab.apply(&on_node("proxmox_cloned_vm", "a", &body));
            slots.iter().for_each(|slot| assert_eq!(volid(lab, id, slot), volid(lab, owner, slot)));
        }
        lab.destroy();
    });
}
