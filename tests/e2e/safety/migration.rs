//! A migration moves what the plan showed, and cuts the power only where it must.

use serde_json::json;

use super::*;

fn on(storage: &str, slot: &str) -> String {
    disk(slot, &format!("size = 1; datastore_id = \"{storage}\""))
}

fn storages<const N: usize>(lab: &Lab, vmid: u32, keys: [&str; N]) -> [String; N] {
    keys.map(|key| volid(lab, vmid, key).split(':').next().unwrap().to_owned())
}

fn movable(vmid: u32, node: &str, body: &str) -> String {
    vm(vmid, &format!("node_name = \"{node}\"; migrate = true; {body}"))
}

#[test]
fn only_the_volume_with_a_new_storage_changes_storage() {
    anywhere(&[Need::OtherNode, Need::OtherStorage, Need::Containers], |lab, [id, ct]| {
        let hcl = |node: &str, storage: &str| {
            let others = "efi_disk { datastore_id = \"$STORAGE\" }; initialization { datastore_id = \"$STORAGE\" }; ";
            let mounts = mount("/a", storage) + &mount("/b", "$STORAGE");
            movable(id, node, &(on(storage, "scsi0") + &disks(&["scsi1"]) + others + OFF))
                + &container(ct, &format!("node_name = \"{node}\"; migrate = true; {ROOT_DISK}{mounts}"))
        };
        lab.apply(&hcl("$NODE", "$STORAGE"));
        let held =
            || [(id, "scsi0"), (id, "scsi1"), (ct, "mp0"), (ct, "mp1")].map(|(vmid, key)| lab.content(vmid, key));
        let before = held();
        lab.apply(&hcl("$OTHER_NODE", "$OTHER_STORAGE"));
        let expected = ["$OTHER_STORAGE", "$STORAGE", "$STORAGE"].map(fill);
        assert_eq!(storages(lab, id, ["scsi0", "scsi1", "efidisk0"]), expected);
        assert_eq!((storages(lab, ct, ["mp0", "mp1", "rootfs"]), held()), (expected, before));
    });
}

#[test]
fn a_clone_to_another_node_takes_any_storage_for_each_disk() {
    scenario(|lab| {
        let template = |storage: &str| json!({"scsi0": format!("{storage}:1"), "scsi1": "local-lvm:1", "ide2": "local-lvm:cloudinit"});
        let cases =
            [("local-lvm", "shared"), ("local-lvm", "local-zfs"), ("local", "local-lvm"), ("local-zfs", "local-zfs")];
        let mut hcl = String::new();
        for (vmid, (from, to)) in (100..).zip(cases) {
            let mut config = template(from);
            config["scsi0"] = (config["scsi0"].as_str().unwrap().to_owned()
                + if from == "local" { ",format=qcow2" } else { "" })
            .into();
            lab.make_template(vmid + 100, config);
            let source = format!("clone {{ vm_id = {}; node_name = \"pve1\" }}", vmid + 100);
            hcl += &movable(
                vmid,
                "pve2",
                &format!("{source}; initialization {{ datastore_id = \"local\" }}; {}", on(to, "scsi0")),
            );
        }
        lab.apply(&hcl);
        for (vmid, (_, to)) in (100..).zip(cases) {
            assert_eq!(storages(lab, vmid, ["scsi0", "scsi1", "ide2"]), [to, "local-lvm", "local"]);
            assert_eq!(
                (&lab.guest(vmid)["node"], lab.content(vmid, "scsi0")),
                (&json!("pve2"), lab.content(vmid + 100, "scsi0"))
            );
        }
    });
}

#[test]
fn a_storage_that_the_target_lacks_is_mapped_in_one_live_migration() {
    scenario(|lab| {
        for (name, node) in [("fast1", "pve1"), ("fast2", "pve2")] {
            lab.control(
                "PUT",
                &format!("storages/{name}"),
                json!({"type": "lvmthin", "content": ["images"], "nodes": [node]}),
            );
        }
        let hcl = |node: &str, storage: &str, last: &str| {
            let others = format!(
                "initialization {{ datastore_id = \"{storage}\" }}; tpm_state {{ datastore_id = \"{storage}\" }}"
            );
            movable(
                100,
                node,
                &format!("reboot_after_update = false; {others}; {}{}", on(storage, "scsi0"), on(last, "scsi1")),
            )
        };
        lab.apply(&hcl("pve1", "fast1", "fast1"));
        lab.plan_fails(&hcl("pve2", "fast2", "fast1")).assert_says("scsi1 is on fast1, which that node does not have");
        lab.clear_requests();
        lab.apply(&hcl("pve2", "fast2", "fast2"));
        assert_eq!(lab.write_lines(), ["POST /nodes/pve1/qemu/100/migrate"]);
    });
}

#[test]
fn what_ties_a_guest_to_its_node_is_named_at_plan() {
    scenario(|lab| {
        lab.add_images();
        lab.log_in_as_root();
        lab.control("PUT", "nodes/pve1/volumes/local:iso/a.iso", json!({"content": "a"}));
        let ties = [
            ("usb { host = \"1-2\" }", "usb0 is a device of its node"),
            ("hostpci { device = \"hostpci0\"; id = \"0000:01:00.0\" }", "hostpci0 is a device of its node"),
            ("cdrom { file_id = \"local:iso/a.iso\" }", "which Proxmox does not take along"),
        ];
        let hcl = |node: &str| {
            let bound =
                format!("node_name = \"{node}\"; migrate = true; mount_point {{ path = \"/a\"; volume = \"/mnt/a\" }}");
            (100..).zip(ties).map(|(vmid, (tie, _))| movable(vmid, node, tie)).collect::<String>()
                + &container(200, &bound)
        };
        lab.apply(&hcl("pve1"));
        let plan = lab.plan_fails(&hcl("pve2"));
        plan.assert_says_each(ties.map(|(_, words)| words));
        plan.assert_says("200 cannot migrate to pve2");
    });
}

#[test]
fn a_mapped_device_costs_a_restart_only_if_it_cannot_follow() {
    scenario(|lab| {
        lab.log_in_as_root();
        let map = |entry: &str| ["pve1", "pve2"].map(|node| format!("node={node},{entry}"));
        let gpu = map("path=0000:01:00.0,id=10de:2236,subsystem-id=10de:1482,iommugroup=14");
        lab.make("/cluster/mapping/pci/live", json!({"id": "live", "map": gpu, "live-migration-capable": 1}));
        lab.make("/cluster/mapping/pci/cold", json!({"id": "cold", "map": gpu}));
        lab.make("/cluster/mapping/dir/media", json!({"id": "media", "map": map("path=/mnt")}));
        let pci = |name: &str| format!("hostpci {{ device = \"hostpci0\"; mapping = \"{name}\" }}");
        for (device, starts) in [(pci("live"), 1), (pci("cold"), 2), ("virtiofs { mapping = \"media\" }".to_owned(), 2)]
        {
            lab.apply(&movable(100, "pve1", &device));
            lab.plan_of(&movable(100, "pve3", &device)).assert_says("has no entry for node pve3");
            assert_eq!(lab.apply(&movable(100, "pve2", &device)).says("will be restarted"), starts == 2);
            assert_eq!(lab.guest(100)["starts"], starts, "{device}");
            lab.destroy();
        }
    });
}
