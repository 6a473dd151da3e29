//! The backup before a guest loses its volumes, and guests that are made from one.

use serde_json::{Value, json};

use super::fleet::{FIRST, Fleet, TEMPLATES};
use crate::harness::hcl::*;
use crate::harness::*;

const BACKED_UP: &str = "backup_on_destroy = \"$FILE_STORAGE\"; ";
const RESTORE: &str = "restore { archive = data.proxmox_backup.last.archive }; ";

fn backups(lab: &Lab, vmid: u32) -> Vec<Value> {
    serde_json::from_value(lab.api(
        "GET",
        "/nodes/$NODE/storage/$FILE_STORAGE/content",
        json!({"content": "backup", "vmid": vmid}),
    ))
    .unwrap()
}

fn newest(vmid: u32) -> String {
    spread(&format!("data \"proxmox_backup\" \"last\" {{ vm_id = {vmid}; datastore_id = \"$FILE_STORAGE\" }}"))
}

fn destroy_and_restore(lab: &Lab, [id, twin]: [u32; 2], guest: fn(u32, &str) -> String, (key, body): (&str, &str)) {
    lab.apply(&guest(id, &format!("{BACKED_UP}started = false; description = \"Ours.\"; {body}")));
    let (content, card) = (lab.content(id, key), lab.guest(id)["config"]["net0"].clone());
    lab.destroy().assert_says("was backed up before its destroy");
    assert_eq!((backups(lab, id).len(), lab.vmids()), (1, vec![]));

    let first = newest(id) + &guest(id, &format!("{RESTORE}started = false; memory {{ dedicated = 768 }}"));
    lab.apply(&first);
    lab.assert_config(id, json!({"net0": card, "description": "Ours.", "memory": 768, key: "size=1G"}));
    lab.apply(&(first + &guest(twin, &format!("{RESTORE}started = false"))));
    assert_ne!(lab.guest(twin)["config"]["net0"], card);
    assert_eq!([lab.content(id, key), lab.content(twin, key)], [content.clone(), content]);
}

#[test]
fn a_destroyed_vm_comes_back_from_its_backup() {
    anywhere_on_every_release(&[Need::Files, Need::Bridge, Need::Disposable], |lab, ids| {
        destroy_and_restore(lab, ids, vm, ("scsi0", &(disk("scsi0", "size = 1") + CARD)));
    });
}

#[test]
fn a_destroyed_container_comes_back_from_its_backup() {
    anywhere_on_every_release(&[Need::Files, Need::Bridge, Need::Containers, Need::Disposable], |lab, ids| {
        let body = "disk { datastore_id = \"$STORAGE\"; size = 1 }; network_interface { name = \"eth0\"; bridge = \"$BRIDGE\" }";
        destroy_and_restore(lab, ids, container, ("rootfs", body));
    });
}

#[test]
fn a_failed_backup_destroys_nothing_and_none_is_pruned() {
    scenario(|lab| {
        lab.api("PUT", "/storage/local", json!({"prune-backups": "keep-last=1"}));
        let hcl = vm(100, &format!("{BACKED_UP}{}", disk("scsi0", "size = 1")));
        lab.apply(&hcl);
        lab.api("POST", "/nodes/pve1/vzdump", json!({"vmid": 100, "storage": "local"}));
        let content = lab.content(100, "scsi0");
        lab.fault(json!({"method": "POST", "path": "*/vzdump", "effect": "task_error", "message": "no space"}));
        lab.apply_fails("").assert_says("so nothing was deleted");
        assert_eq!((lab.content(100, "scsi0"), lab.guest(100)["status"].clone()), (content, json!("running")));

        lab.write(&hcl);
        lab.run(&["apply", "-auto-approve", &format!("-replace={VM}.v100")]).expect(0);
        assert_eq!(backups(lab, 100).len(), 2);
    });
}

#[test]
fn a_backup_that_would_not_be_made_or_not_be_whole_is_refused_at_plan() {
    scenario(|lab| {
        let hcl = |more: &str, data: &str| vm(100, &format!("{more}{}", disk("scsi1", &format!("size = 1; {data}"))));
        lab.apply(&hcl("", ""));
        lab.plan_fails(&hcl(&format!("node_name = \"pve2\"; {BACKED_UP}"), ""))
            .assert_says("before `backup_on_destroy` is in force");
        lab.write(&hcl(BACKED_UP, ""));
        lab.run(&["plan", &format!("-replace={VM}.v100")]).expect(1).assert_says("is in force");

        lab.run(&["state", "rm", &format!("{VM}.v100")]).expect(0);
        lab.run(&["import", &format!("{VM}.v100"), "100"]).expect(0);
        lab.apply_again().assert_says("will be updated in-place");

        lab.apply(&hcl(BACKED_UP, "backup = false"));
        lab.plan_fails("").assert_says("A backup leaves out scsi1 ($STORAGE:vm-100-disk-0)");
        lab.plan_fails(&newest(100)).assert_says("There is no backup of guest 100");
    });
}

#[test]
fn a_rebuild_is_backed_up_and_a_newer_backup_replaces_nothing() {
    scenario(|lab| {
        let fleet = Fleet { kind: VM, count: 1, limit: 1 };
        fleet.create(lab);
        let hcl = |template| fleet.hcl(template, 1).replace("count = 1", "count = 1\nbackup_on_destroy = \"local\"");
        lab.apply(&hcl(TEMPLATES[1])).assert_says("was backed up before its rebuild");
        let all = hcl(TEMPLATES[1]) + &newest(FIRST) + &vm(600, RESTORE);
        lab.apply(&all);
        assert_eq!(lab.content(600, "scsi0"), lab.content(TEMPLATES[0], "scsi0"));
        lab.assert_config(600, json!({"description": "Ours."}));

        lab.api("POST", "/nodes/pve1/vzdump", json!({"vmid": FIRST, "storage": "local", "remove": 0}));
        lab.apply(&all).assert_says("`restore` alone does not change VM 600");
        assert_eq!(lab.content(600, "scsi0"), lab.content(TEMPLATES[0], "scsi0"));
    });
}

#[test]
fn a_rebuild_backs_a_disk_up_before_the_same_apply_exempts_it() {
    scenario(|lab| {
        let fleet = Fleet { kind: VM, count: 1, limit: 1 };
        fleet.create(lab);
        let hcl = |template| fleet.hcl(template, 1).replace("count = 1", "count = 1\nbackup_on_destroy = \"local\"");
        lab.apply(&hcl(TEMPLATES[1]).replace("size = 2", "size = 2\nbackup = false"));
        lab.apply(&(hcl(TEMPLATES[1]) + &newest(FIRST) + &vm(600, RESTORE)));
        assert_eq!(lab.content(600, "scsi0"), lab.content(TEMPLATES[0], "scsi0"));
    });
}

#[test]
fn a_restore_names_the_copy_of_a_lasting_disk_that_it_sets_aside() {
    scenario(|lab| {
        let lasting = on_node("proxmox_disk", "data", "datastore_id = \"$STORAGE\"; name = \"data\"; size = 1");
        let attached = disk("scsi3", "path_in_datastore = proxmox_disk.data.path_in_datastore");
        lab.apply(&(lasting.clone() + &vm(100, &format!("{BACKED_UP}{attached}"))));
        lab.apply(&lasting);
        lab.apply(&(lasting + &newest(100) + &vm(100, &format!("{RESTORE}{attached}"))))
            .assert_says("The backup's are unused0");
        lab.assert_config(100, json!({"scsi3": "$STORAGE:vm-999999999-data"}));
    });
}
