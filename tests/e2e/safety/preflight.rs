//! The plan checks the cluster.

use serde_json::json;

use super::*;

/// Arguments that cannot be met, each with what the plan says of it.
const LACKS: [(&str, &str); 9] = [
    ("disk { interface = \"scsi0\"; datastore_id = \"nowhere\" }", "There is no storage nowhere"),
    ("disk { interface = \"scsi0\"; datastore_id = \"isos\" }", "Storage isos does not take `images` content"),
    ("network_device { bridge = \"vmbr9\" }", "has no bridge or VNet vmbr9"),
    ("pool_id = \"nobody\"", "There is no pool nobody"),
    ("clone { vm_id = 9999 }", "9999"),
    ("disk { interface = \"scsi0\"; import_from = \"local:import/a.qcow2\" }", "There is no local:import/a.qcow2"),
    ("initialization { user_data_file_id = \"local:snippets/a.yaml\" }", "There is no local:snippets/a.yaml"),
    ("cdrom { file_id = \"local:iso/a.iso\" }", "There is no local:iso/a.iso"),
    ("", "vmid 108 is taken"),
];

#[test]
fn each_lack_is_a_warning_or_an_error_or_nothing_as_the_provider_asks() {
    on_every_release(|lab| {
        lab.control("PUT", "storages/isos", json!({"type": "dir", "content": ["iso"]}));
        lab.make_vm(108, json!({}));
        let hcl: String = (100..).zip(LACKS).map(|(vmid, (body, _))| vm(vmid, body)).collect();
        for (setting, code) in [("", 2), ("preflight = \"error\"", 1)] {
            lab.provider(setting);
            let plan = lab.plan_of(&hcl).expect(code);
            plan.assert_says_each(LACKS.map(|(_, words)| words));
            assert_eq!(plan.warnings().len() + plan.errors().len(), LACKS.len(), "{}", plan.text);
        }
        lab.provider("preflight = \"off\"");
        assert_eq!(lab.plan_of(&hcl).expect(2).warnings(), [""; 0]);
        lab.plan_fails(&vm(100, "node_name = \"pve9\"")).assert_says("pve9");
    });
}

#[test]
fn what_the_same_run_makes_is_not_missing() {
    scenario(|lab| {
        lab.provider("preflight = \"error\"");
        let image = "datastore_id = \"local\"; content_type = \"import\"; file_name = \"a.qcow2\"; url = \"https://127.0.0.1:9/a\"";
        let given = on_node("proxmox_network_linux_bridge", "a", "name = \"vmbr9\"")
            + &resource("proxmox_virtual_environment_pool", "a", "pool_id = \"team\"")
            + &resource(
                "proxmox_storage_directory",
                "a",
                "id = \"extra\"; path = \"/mnt/extra\"; content = [\"images\"]",
            )
            + &on_node("proxmox_download_file", "a", image)
            + &snippet("a", "\"#cloud-config\"");
        let system =
            disk("scsi0", "datastore_id = proxmox_storage_directory.a.id; import_from = proxmox_download_file.a.id");
        let clone = format!(
            "clone {{ vm_id = {VM}.v900.vm_id }}; pool_id = proxmox_virtual_environment_pool.a.pool_id; \
             network_device {{ bridge = proxmox_network_linux_bridge.a.name }}; \
             initialization {{ user_data_file_id = proxmox_virtual_environment_file.a.id }}"
        );
        assert_eq!(
            lab.apply(&(given + &vm(900, &(system + "template = true")) + &vm(100, &clone))).warnings(),
            [""; 0]
        );
    });
}

#[test]
fn no_guest_is_destroyed_for_a_successor_that_cannot_be_made() {
    anywhere(&[], |lab, [template, id]| {
        lab.make_template(template, json!({"name": "$NAME_PREFIX-base"}));
        let hcl = |name: &str| vm(id, &format!("{OFF}clone {{ name = \"$NAME_PREFIX-{name}\" }}"));
        lab.apply(&hcl("base"));
        lab.plan_fails(&hcl("bsae"))
            .assert_says("bsae")
            .assert_says("the guest will be destroyed and then cannot be made again");
        lab.api("DELETE", &format!("/nodes/$NODE/qemu/{template}"), json!({}));
        lab.assert_empty_plan();
        lab.run(&["plan", &format!("-replace={VM}.v{id}")]).expect(1).assert_says("cannot be made again");
    });
}

#[test]
fn many_guests_are_checked_from_lists_that_are_read_once() {
    scenario(|lab| {
        let reads = |count: u32| {
            lab.clear_requests();
            lab.plan_of(&on_node(
                VM,
                "a",
                &format!("count = {count}; vm_id = 100 + count.index; {CARD}{}", disks(&["scsi0"])),
            ))
            .expect(2);
            lab.requests().len()
        };
        assert_eq!(reads(30), reads(1));
    });
}

#[test]
fn with_a_node_down_the_plan_warns_and_goes_on() {
    scenario(|lab| {
        let away = vm(100, "node_name = \"pve2\"")
            + &rules("a", "vm_id = 100; depends_on = [proxmox_virtual_environment_vm.v100]", &[22])
                .replace("pve1", "pve2");
        lab.apply(&(away.clone() + &vm(101, "")));
        lab.control("PUT", "nodes/pve2", json!({"online": false}));
        lab.apply(&(away + &vm(101, "description = \"a\""))).assert_says("pve2 cannot be reached");
        lab.assert_config(101, json!({"description": "a"}));
    });
}

#[test]
fn a_missing_privilege_is_named_at_plan() {
    on_every_release(|lab| {
        let without = ["VM.Config.Memory", "SDN.Use", "Sys.Modify", "Datastore.AllocateSpace"];
        lab.log_in_as(json!({"user": "ci@pve", "grants": {"/": ["Administrator"]}, "without": without}));
        let plan = lab.plan_of(&vm(
            100,
            &format!("memory {{ dedicated = 64 }}; startup {{ order = 1 }}; {CARD}{}", disks(&["scsi0"])),
        ));
        plan.assert_says_each(without.map(|privilege| format!("The login lacks {privilege}")));
    });
}

#[test]
fn an_automatic_vmid_stays_within_the_clusters_range() {
    scenario(|lab| {
        lab.api("PUT", "/cluster/options", json!({"next-id": "lower=200,upper=203"}));
        lab.apply_fails(&on_node(VM, "a", "count = 4; started = false"));
        assert_eq!(lab.vmids(), [200, 201, 202]);
        lab.destroy();
    });
}

#[test]
fn a_replacement_that_is_certain_to_fail_is_refused() {
    scenario(|lab| {
        lab.add_images();
        lab.make_template(900, json!({"scsi0": "local-zfs:1"}));
        lab.make_template(901, json!({"scsi0": "local-zfs:20"}));
        lab.make_vm(902, json!({"scsi0": "local-zfs:1"}));
        let guests = [
            vm(100, &attach("scsi1", "local-zfs:vm-902-disk-0")),
            vm(101, &(disks(&["scsi0"]) + "clone { vm_id = 900 }")),
            container(102, "description = \"a\""),
            vm(103, &disks(&["scsi0"])),
            vm(104, ""),
        ];
        lab.apply(&guests.concat());
        lab.control("PUT", "nodes/pve3", json!({"online": false}));
        let edited = [
            guests[0].replace("pve1", "pve2"),
            guests[1].replace("900", "901"),
            container(102, "features { keyctl = true }").replace("unprivileged = true", "unprivileged = false"),
            vm(103, &format!("node_name = \"pve2\"; {}", attach("scsi0", "local-zfs:vm-103-disk-0"))),
            guests[4].replace("pve1", "pve3"),
        ];
        let plan = lab.plan_fails(&edited.concat());
        let causes =
            ["There is no volume", "cannot shrink", "Only root@pam", "would be deleted before", "cannot be reached"];
        assert!(causes.iter().all(|cause| plan.errors().iter().any(|error| error.contains(cause))), "{}", plan.text);
    });
}
