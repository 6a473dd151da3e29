//! Disks change in place, and no other disk is touched.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

fn disks(blocks: &[(&str, &str)]) -> String {
    blocks.iter().map(|(slot, rest)| format!("disk {{ interface = \"{slot}\"; {rest} }}; ")).collect()
}

fn content(lab: &Lab, key: &str) -> serde_json::Value {
    lab.guest(100)["volumes"][key]["content_id"].clone()
}

#[test]
fn firmware_volumes_change_without_a_new_vm() {
    scenario(|lab| {
        let hcl = |kind: &str, storage: &str| {
            let firmware = format!("efi_disk {{ type = \"{kind}\" }}; tpm_state {{ datastore_id = \"{storage}\" }}");
            vm(100, &(disks(&[("scsi0", "")]) + "started = false; bios = \"ovmf\"; " + &firmware))
        };
        lab.apply(&hcl("2m", "local-lvm"));
        let before = ["scsi0", "tpmstate0", "efidisk0"].map(|key| content(lab, key));
        lab.apply(&hcl("4m", "local-zfs")).assert_says("updated in-place").assert_says("variables");
        assert_eq!(["scsi0", "tpmstate0", "unused0"].map(|key| content(lab, key)), before);
        lab.assert_config(100, json!({"efidisk0": "efitype=4m", "tpmstate0": "!local-lvm"}));
        assert_eq!(lab.count("POST", "move_disk"), 1);
    });
}

#[test]
fn disks_that_others_attach_are_left_alone() {
    scenario(|lab| {
        lab.apply(&vm(100, &disks(&[("scsi0", "size = 10")])));
        let claim = json!({"vmid": 9999, "filename": "vm-9999-pvc-a1", "size": "5G"});
        lab.api("POST", "/nodes/pve1/storage/local-lvm/content", claim);
        lab.edit_vm(100, json!({"scsi1": "local-lvm:vm-9999-pvc-a1,backup=0"}));
        let foreign = lab.guest(100)["config"]["scsi1"].clone();
        lab.write(&vm(100, &disks(&[("scsi0", "size = 20; cache = \"writeback\"")])));
        lab.run(&["plan", "-out=saved"]).expect(0).assert_silent_on("- disk {");
        lab.edit_vm(100, json!({"scsi2": "local-lvm:2"}));
        lab.run(&["apply", "saved"]).expect(0);
        lab.assert_config(100, json!({"scsi0": "size=20G,cache=writeback", "scsi1": foreign, "scsi2": "size=2G"}));
        lab.destroy();
        assert_eq!(lab.volumes("pve1"), ["local-lvm:vm-9999-pvc-a1"]);
    });
}

#[test]
fn a_write_between_our_read_and_our_write_survives() {
    scenario(|lab| {
        lab.apply(&vm(100, &(disks(&[("scsi0", "")]) + "started = false")));
        let other = json!({"method": "PUT", "path": "/nodes/pve1/qemu/100/config", "params": {"scsi0": "local-lvm:vm-100-disk-0,mbps=9"}});
        lab.fault(
            json!({"path": "/nodes/pve1/qemu/100/config", "params": {"digest": "*"}, "effect": "call", "call": other}),
        );
        lab.apply(&vm(100, &(disks(&[("scsi0", "ssd = true")]) + "started = false")));
        lab.assert_config(100, json!({"scsi0": "ssd=1,mbps=9"}));
    });
}

#[test]
fn adding_and_removing_a_disk_touches_no_other() {
    scenario(|lab| {
        lab.add_images();
        let first = ("scsi0", &*format!("datastore_id = \"local\"; import_from = \"{IMAGE}\""));
        lab.apply(&vm(100, &disks(&[first])));
        lab.clear_requests();
        lab.apply(&vm(100, &disks(&[first, ("scsi1", "size = 1")])));
        let second = content(lab, "scsi1");
        lab.apply(&vm(100, &disks(&[first])));
        lab.assert_config(100, json!({"scsi1": null}));
        assert_eq!(content(lab, "unused0"), second);
        lab.apply(&vm(100, &disks(&[first, ("scsi1", "size = 3")])));
        lab.assert_config(100, json!({"scsi1": "size=3G"}));
        assert!(lab.writes().iter().all(|write| !json!(write.params).to_string().contains("scsi0")));
    });
}

#[test]
fn a_pass_through_disk_keeps_its_own_size() {
    scenario(|lab| {
        lab.log_in_as_root();
        lab.apply(&vm(100, &disks(&[("scsi1", r#"datastore_id = ""; path_in_datastore = "/dev/sdb""#)])));
        lab.assert_config(100, json!({"scsi1": "/dev/sdb"}));
        assert_eq!(lab.count("PUT", "resize"), 0);
    });
}

#[test]
fn round_sizes_are_exact_and_a_disk_never_shrinks() {
    scenario(|lab| {
        lab.apply(&vm(100, &disks(&[("scsi0", "size = 100"), ("scsi1", "size = 1024")])));
        lab.assert_config(100, json!({"scsi0": "size=100G", "scsi1": "size=1T"}));
        let run = lab.plan_fails(&vm(100, &disks(&[("scsi0", "size = 10"), ("scsi1", "size = 1024")])));
        run.assert_says("scsi0").assert_says("100").assert_says("shrink");
    });
}

#[test]
fn a_disk_moves_and_the_vm_migrates_with_its_data() {
    scenario(|lab| {
        let hcl = |node: &str, storage: &str| {
            vm(
                100,
                &format!(
                    "node_name = \"{node}\"; migrate = true; {}",
                    disks(&[("scsi0", &format!("datastore_id = \"{storage}\""))])
                ),
            )
        };
        lab.apply(&hcl("pve1", "local-lvm"));
        let data = content(lab, "scsi0");
        lab.apply(&hcl("pve1", "local-zfs"));
        lab.apply(&hcl("pve2", "local-zfs"));
        assert_eq!((lab.volumes("pve1").len(), lab.volumes("pve2")), (0, vec!["local-zfs:vm-100-disk-0".to_owned()]));
        assert_eq!((content(lab, "scsi0"), &lab.guest(100)["shutdowns"]), (data, &json!(0)));
    });
}

#[test]
fn a_lasting_disk_outlives_and_follows_its_vm() {
    scenario(|lab| {
        let disk = on_node("proxmox_disk", "data", r#"datastore_id = "shared"; name = "data"; size = 5"#);
        let attached = "datastore_id = proxmox_disk.data.datastore_id; path_in_datastore = proxmox_disk.data.path_in_datastore; size = 5";
        let hcl = |node: &str| {
            disk.clone()
                + &vm(
                    100,
                    &format!(
                        "node_name = \"{node}\"; migrate = true; {}",
                        disks(&[("scsi0", ""), ("scsi1", attached)])
                    ),
                )
        };
        lab.apply(&hcl("pve1"));
        let (system, data) = (content(lab, "scsi0"), content(lab, "scsi1"));
        lab.run(&["apply", "-auto-approve", &format!("-replace={VM}.v100")]).expect(0);
        lab.apply(&hcl("pve2"));
        assert_eq!((content(lab, "scsi1"), &lab.guest(100)["node"]), (data, &json!("pve2")));
        assert_ne!(content(lab, "scsi0"), system);
        lab.reimport("proxmox_disk.data", "pve1/shared/999999999/data");
        lab.destroy();
        assert_eq!(lab.volumes("pve2"), [""; 0]);
    });
}

#[test]
fn protection_is_lifted_before_a_disk_goes_and_set_after() {
    scenario(|lab| {
        lab.apply(&vm(100, &(disks(&[("scsi0", ""), ("scsi1", "")]) + "protection = true")));
        lab.apply(&vm(100, &disks(&[("scsi0", "")])));
        lab.apply(&vm(100, "protection = true"));
        lab.assert_config(100, json!({"scsi0": null, "scsi1": null, "protection": 1}));
    });
}

#[test]
fn a_lasting_disk_stays_while_a_guest_that_is_migrating_has_it() {
    scenario(|lab| {
        lab.apply(&on_node("proxmox_disk", "data", r#"datastore_id = "shared"; name = "data"; size = 5"#));
        let volume = lab.volumes("pve1").remove(0);
        lab.make_vm(101, json!({"scsi0": volume}));
        let migration = json!({"method": "POST", "path": "/nodes/pve1/qemu/101/migrate", "params": {"target": "pve2"}});
        lab.fault(json!({"path": "/nodes/pve1/qemu/101/config", "effect": "call", "call": migration}));
        lab.run(&["destroy", "-auto-approve"]).expect(1).assert_says("Guest 101 has it attached");
        assert_eq!((lab.volumes("pve1"), &lab.guest(101)["node"]), (vec![volume], &json!("pve2")));
    });
}
