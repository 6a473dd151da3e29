//! A rebuild replaces what came from the source, and nothing else.

use serde_json::json;

use super::fleet::{FIRST, Fleet, TEMPLATES};
use crate::harness::hcl::*;
use crate::harness::*;

const ROLLOUT: &str = "rollout { group = \"web\"; rebuild = true }";
const ONE: Fleet = Fleet { kind: VM, count: 1, limit: 1 };

#[test]
fn a_new_template_keeps_all_that_is_filed_under_the_vmid() {
    // The guest that holds the new volumes takes any free vmid.
    anywhere(&[Need::Bridge, Need::Disposable], |lab, [old, new, id]| {
        lab.boot_nothing();
        lab.make_template(old, json!({"scsi0": "$STORAGE:1"}));
        lab.make_template(new, json!({"scsi0": "$STORAGE:2", "cores": 7}));
        let hcl =
            |template| vm(id, &format!("clone {{ vm_id = {template} }}; {CARD}{}{ROLLOUT}", disk("scsi1", "size = 1")));
        lab.apply(&hcl(old));
        let rules = format!("/nodes/$NODE/qemu/{id}/firewall/rules");
        lab.api("POST", &rules, json!({"type": "in", "action": "DROP", "enable": 1}));
        let (before, data) = (lab.guest(id)["config"].clone(), lab.content(id, "scsi1"));

        lab.save_plan(&hcl(new)).assert_says_each([
            "will be rebuilt",
            "All data on scsi0",
            "`prevent_destroy` cannot see a rebuild",
        ]);
        assert_eq!(lab.saved_changes()[0]["change"]["after"]["apply_impact"], json!(["restart", "rebuild"]));
        lab.apply_saved().expect(0);
        lab.assert_config(id, json!({"scsi0": "size=2G", "scsi1": before["scsi1"], "net0": before["net0"], "smbios1": before["smbios1"], "description": null}));
        assert_eq!((lab.content(id, "scsi0"), lab.content(id, "scsi1")), (lab.content(new, "scsi0"), data));
        assert_eq!(
            (lab.get(&rules)[0]["action"].clone(), lab.guest(id)["status"].clone()),
            (json!("DROP"), json!("running"))
        );
        assert_eq!((lab.vmids(), lab.disks("$NODE").len()), (vec![old, new, id], 4));
    });
}

#[test]
fn a_container_gets_the_root_of_its_new_template_and_keeps_its_mounts() {
    anywhere(&[Need::Containers, Need::Disposable], |lab, [old, new, id]| {
        for (vmid, size) in [(old, 1), (new, 2)] {
            lab.api("POST", "/nodes/$NODE/lxc", json!({"vmid": vmid, "ostemplate": "$ARCHIVE", "unprivileged": 1, "rootfs": format!("$STORAGE:{size}")}));
            lab.api("POST", &format!("/nodes/$NODE/lxc/{vmid}/template"), json!({}));
        }
        let mount = "mount_point { path = \"/data\"; volume = \"$STORAGE\"; size = \"1G\" }";
        let hcl = |template| container(id, &format!("clone {{ vm_id = {template} }}; {mount}; {ROLLOUT}"));
        lab.apply(&hcl(old));
        let before = lab.guest(id)["config"].clone();
        lab.apply(&hcl(new)).assert_says("will be rebuilt");
        lab.assert_config(id, json!({"rootfs": "size=2G", "mp0": before["mp0"], "description": null}));
        assert_eq!(lab.content(id, "rootfs"), lab.content(new, "rootfs"));
        assert_eq!((lab.vmids(), lab.disks("$NODE").len()), (vec![old, new, id], 4));
    });
}

#[test]
fn a_new_image_archive_or_user_data_rebuilds() {
    scenario(|lab| {
        lab.add_images();
        let (image, archive) = ("local:import/next.qcow2", "local:vztmpl/next.tar.zst");
        lab.control("PUT", &format!("nodes/pve1/volumes/{image}"), json!({"size": 65536, "virtual_size": 1u64 << 31}));
        lab.control("PUT", &format!("nodes/pve1/volumes/{archive}"), json!({"content": "next"}));
        let hcl = |image: &str, archive: &str, data: &str| {
            let system = disk("scsi0", &format!("import_from = \"{image}\"; size = 4"));
            let init = format!("initialization {{ user_data_file_id = proxmox_virtual_environment_file.{data}.id }}");
            let root = format!(
                "operating_system {{ template_file_id = \"{archive}\" }}; unprivileged = true; disk {{ size = 3 }}"
            );
            snippet("a", "\"#cloud-config\"")
                + &snippet("b", "\"#cloud-config\"")
                + &vm(500, &format!("{system}{}{init}; {ROLLOUT}", disk("scsi1", "size = 1")))
                + &container(501, &format!("{root}; {ROLLOUT}"))
        };
        let ids = || {
            [(500, "scsi0"), (500, "scsi1"), (501, "rootfs")]
                .map(|(vmid, key)| lab.guest(vmid)["volumes"][key]["disk_id"].clone())
        };
        lab.apply(&hcl(IMAGE, ARCHIVE, "a"));
        for (next, kept) in
            [(hcl(image, archive, "a"), [false, true, false]), (hcl(image, archive, "b"), [false, true, true])]
        {
            let before = ids();
            lab.apply(&next).assert_silent_on("must be replaced");
            assert_eq!([0, 1, 2].map(|index| ids()[index] == before[index]), kept);
        }
        lab.assert_config(500, json!({"scsi0": "size=4G", "cicustom": "user=local:snippets/b.yaml"}));
        lab.assert_config(501, json!({"rootfs": "size=3G"}));
        assert_eq!(lab.vmids(), [500, 501]);
    });
}

#[test]
fn a_rebuild_that_does_not_get_ready_goes_back_to_the_old_system() {
    for kind in [VM, CONTAINER] {
        scenario(|lab| {
            let fleet = Fleet { kind, count: 2, limit: 1 };
            fleet.create(lab);
            // Only the old system has the file.
            let mark = resource(
                "proxmox_guest_exec",
                "mark",
                &format!("count = 2; vm_id = {FIRST} + count.index; files = {{ \"/old\" = \"\" }}"),
            );
            let hcl = |template| {
                fleet.hcl(template, 1).replace("[\"true\"]", "[\"cat\", \"/old\"]\nready_timeout = \"1s\"") + &mark
            };
            lab.apply(&hcl(TEMPLATES[0]));
            lab.apply_fails(&hcl(TEMPLATES[1]).replace("size = 2", "size = 30"))
                .assert_says("is back on its old volumes");
            fleet.assert_settled_on(lab, TEMPLATES[0]);
            assert_eq!(fleet.vmids().into_iter().filter(|vmid| lab.starts(*vmid) == 1).count(), 1);
            assert_eq!(lab.plan().changes().len(), 2);
            lab.write(&hcl(TEMPLATES[0]));
        });
    }
}

#[test]
fn protection_a_snapshot_and_a_borrower_each_stop_a_rebuild() {
    scenario(|lab| {
        ONE.create(lab);
        let (path, next) = (format!("/nodes/pve1/qemu/{FIRST}"), ONE.hcl(TEMPLATES[1], 1));
        lab.plan_fails(&next.replace("count = 1", "count = 1\nprotection = true"))
            .assert_says("is protected from being rebuilt");

        lab.save_plan(&next);
        lab.api("POST", &format!("{path}/snapshot"), json!({"snapname": "theirs"}));
        lab.apply_saved().expect(1).assert_says("while it has snapshots");
        lab.plan_fails(&next).assert_says("while it has snapshots");
        lab.api("DELETE", &format!("{path}/snapshot/theirs"), json!({}));

        lab.make_vm(600, json!({"scsi0": lab.guest(FIRST)["volumes"]["scsi0"]["volid"]}));
        lab.apply_fails(&next).assert_says("Another guest uses a disk");
        assert_eq!(lab.starts(FIRST), 1);
        lab.api("DELETE", "/nodes/pve1/qemu/600", json!({}));
        ONE.assert_settled_on(lab, TEMPLATES[0]);
        lab.apply(&next);
    });
}

#[test]
fn a_guest_in_ha_is_rebuilt_from_a_template_that_the_same_apply_makes() {
    scenario(|lab| {
        let hcl = |generation: u32| {
            let body =
                format!("template = true; started = false; {}", disk("scsi0", "datastore_id = \"shared\"; size = 1"));
            let templates: String = (1..=generation).map(|each| on_node(VM, &format!("t{each}"), &body)).collect();
            let guest = vm(500, &format!("clone {{ vm_id = {VM}.t{generation}.vm_id }}; {ROLLOUT}"));
            templates
                + &guest
                + &resource(
                    "proxmox_haresource",
                    "a",
                    &format!("resource_id = \"vm:${{{VM}.v500.vm_id}}\"; state = \"started\""),
                )
        };
        lab.apply(&hcl(1));
        lab.apply(&hcl(2)).assert_says("VM 500 will be rebuilt");
        let template = lab.state(&format!("{VM}.t2"))["vm_id"].as_u64().unwrap() as u32;
        assert_eq!(
            (lab.content(500, "scsi0"), lab.vmids()),
            (lab.content(template, "scsi0"), vec![100, template, 500])
        );
        assert_eq!(lab.get("/cluster/ha/resources/vm:500")["state"], "started");
    });
}

#[test]
fn a_source_that_comes_later_is_recorded_so_that_its_change_rebuilds() {
    scenario(|lab| {
        lab.make_template(900, json!({"scsi0": "$STORAGE:1"}));
        lab.make_template(901, json!({"scsi0": "$STORAGE:1"}));
        let hcl = |source: &str| vm(500, &format!("{source}{}{ROLLOUT}", disk("scsi0", "size = 1")));
        lab.apply(&hcl(""));
        let own = lab.content(500, "scsi0");
        lab.apply(&hcl("clone { vm_id = 900 }; ")).assert_silent_on("will be rebuilt");
        assert_eq!(lab.content(500, "scsi0"), own);
        lab.apply(&hcl("clone { vm_id = 901 }; ")).assert_says("will be rebuilt");
        assert_eq!(lab.content(500, "scsi0"), lab.content(901, "scsi0"));
    });
}

#[test]
fn a_disk_that_one_template_lacked_is_not_the_next_ones_to_replace() {
    scenario(|lab| {
        lab.make_template(900, json!({"scsi0": "$STORAGE:1", "scsi1": "$STORAGE:1"}));
        lab.make_template(901, json!({"scsi0": "$STORAGE:1"}));
        let hcl = |template: u32, size: u32| {
            let disks = disk("scsi0", "size = 1") + &disk("scsi1", &format!("size = {size}"));
            vm(500, &format!("clone {{ vm_id = {template} }}; {disks}{ROLLOUT}"))
        };
        lab.apply(&hcl(900, 1));
        let data = lab.guest(500)["volumes"]["scsi1"]["disk_id"].clone();
        lab.apply(&hcl(901, 2)).assert_says("where the new template has that slot");
        lab.apply(&hcl(900, 2)).assert_silent_on("scsi1 (");
        assert_eq!(lab.guest(500)["volumes"]["scsi1"]["disk_id"], data);
        lab.assert_config(500, json!({"scsi1": "size=2G"}));
        assert!(
            lab.requests().iter().all(|request| !request.path.contains("/qemu/100/")),
            "the lowest free vmid was taken"
        );
    });
}
