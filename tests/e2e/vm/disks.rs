//! Disks change in place, and no other disk is touched.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

fn disks(blocks: &[(&str, &str)]) -> String {
    blocks.iter().map(|(slot, rest)| disk(slot, rest)).collect()
}

#[test]
fn firmware_volumes_change_without_a_new_vm() {
    anywhere(&[Need::OtherStorage], |lab, [id]| {
        let hcl = |kind: &str, storage: &str| {
            let firmware = format!(
                "efi_disk {{ datastore_id = \"$STORAGE\"; type = \"{kind}\" }}; tpm_state {{ datastore_id = \"{storage}\" }}"
            );
            vm(id, &(disks(&[("scsi0", "")]) + "started = false; bios = \"ovmf\"; " + &firmware))
        };
        lab.apply(&hcl("2m", "$OTHER_STORAGE"));
        let before = ["scsi0", "tpmstate0", "efidisk0"].map(|key| lab.content(id, key));
        lab.apply(&hcl("4m", "$STORAGE")).assert_says("updated in-place").assert_says("variables");
        assert_eq!(["scsi0", "tpmstate0", "unused0"].map(|key| lab.content(id, key)), before);
        lab.assert_config(id, json!({"efidisk0": "efitype=4m", "tpmstate0": "!$OTHER_STORAGE:"}));
        assert_eq!(lab.count("POST", "move_disk"), 1);
    });
}

#[test]
fn disks_that_others_attach_are_left_alone() {
    anywhere(&[], |lab, [id, owner]| {
        lab.apply(&vm(id, &disk("scsi0", "size = 1")));
        let is_file_storage = lab.get("/storage/$STORAGE").get("path").is_some();
        let name = format!("vm-{owner}-pvc-a1{}", if is_file_storage { ".raw" } else { "" });
        let claim = json!({"vmid": owner, "filename": name, "size": "1G"});
        let claim = lab.api("POST", "/nodes/$NODE/storage/$STORAGE/content", claim);
        lab.edit_vm(id, json!({"scsi1": format!("{},backup=0", claim.as_str().unwrap())}));
        let foreign = lab.guest(id)["config"]["scsi1"].clone();
        lab.write(&vm(id, &disk("scsi0", "size = 2; cache = \"writeback\"")));
        lab.run(&["plan", "-out=saved"]).expect(0).assert_silent_on("- disk {");
        lab.edit_vm(id, json!({"scsi2": "$STORAGE:2"}));
        lab.run(&["apply", "saved"]).expect(0);
        lab.assert_config(id, json!({"scsi0": "size=2G,cache=writeback", "scsi1": foreign, "scsi2": "size=2G"}));
        lab.destroy();
        assert_eq!(lab.volumes("$NODE"), [claim.as_str().unwrap()]);
    });
}

#[test]
fn a_write_between_our_read_and_our_write_survives() {
    scenario(|lab| {
        lab.apply(&vm(100, &(disks(&[("scsi0", "")]) + "started = false")));
        let other = json!({"method": "PUT", "path": "/nodes/pve1/qemu/100/config", "params": {"scsi0": "local-zfs:vm-100-disk-0,mbps=9"}});
        lab.fault(
            json!({"path": "/nodes/pve1/qemu/100/config", "params": {"digest": "*"}, "effect": "call", "call": other}),
        );
        lab.apply(&vm(100, &(disks(&[("scsi0", "ssd = true")]) + "started = false")));
        lab.assert_config(100, json!({"scsi0": "ssd=1,mbps=9"}));
    });
}

#[test]
fn adding_and_removing_a_disk_touches_no_other() {
    anywhere(&[Need::CloudImage], |lab, [id]| {
        // A guest must agree to lose a disk while it runs, and this one would still be booting.
        let first = disk("scsi0", "import_from = \"$CLOUD_IMAGE\"") + if is_real() { "started = false; " } else { "" };
        lab.apply(&vm(id, &first));
        lab.clear_requests();
        lab.apply(&vm(id, &(first.clone() + &disk("scsi1", "size = 1"))));
        let second = lab.content(id, "scsi1");
        lab.apply(&vm(id, &first));
        lab.assert_config(id, json!({"scsi1": null, "unused0": "$STORAGE:vm-#-disk-1"}));
        assert_eq!(lab.content(id, "unused0"), second);
        lab.apply(&vm(id, &(first + &disk("scsi1", "size = 3"))));
        lab.assert_config(id, json!({"scsi1": "size=3G"}));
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
    anywhere(&[Need::Disposable], |lab, [id]| {
        lab.apply(&vm(id, &disks(&[("scsi0", "size = 100"), ("scsi1", "size = 1024")])));
        lab.assert_config(id, json!({"scsi0": "size=100G", "scsi1": "size=1T"}));
        let run = lab.plan_fails(&vm(id, &disks(&[("scsi0", "size = 10"), ("scsi1", "size = 1024")])));
        run.assert_says("scsi0").assert_says("100").assert_says("shrink");
    });
}

#[test]
fn a_disk_moves_and_the_vm_migrates_with_its_data() {
    anywhere(&[Need::OtherNode, Need::OtherStorage], |lab, [id]| {
        let hcl = |node: &str, storage: &str| {
            let disk = disk("scsi0", &format!("datastore_id = \"{storage}\"; size = 1"));
            vm(id, &format!("node_name = \"{node}\"; migrate = true; {disk}"))
        };
        lab.apply(&hcl("$NODE", "$OTHER_STORAGE"));
        let data = lab.content(id, "scsi0");
        lab.apply(&hcl("$NODE", "$STORAGE"));
        lab.apply(&hcl("$OTHER_NODE", "$STORAGE"));
        assert_eq!(
            ["$NODE", "$OTHER_NODE"].map(|node| lab.disks(node)),
            [vec![], vec![fill(&format!("$STORAGE:vm-{id}-disk-0"))]]
        );
        assert_eq!((lab.content(id, "scsi0"), lab.count("POST", "status/shutdown")), (data, 0));
    });
}

#[test]
fn a_lasting_disk_outlives_and_follows_its_vm() {
    anywhere(&[Need::OtherNode, Need::SharedStorage], |lab, [id]| {
        let lasting = on_node(
            "proxmox_disk",
            "data",
            r#"datastore_id = "$SHARED_STORAGE"; name = "$NAME_PREFIX-data"; size = 1"#,
        );
        let attached = "datastore_id = proxmox_disk.data.datastore_id; path_in_datastore = proxmox_disk.data.path_in_datastore; size = 1";
        let hcl = |node: &str| {
            let disks = disks(&[("scsi0", "size = 1"), ("scsi1", attached)]);
            lasting.clone() + &vm(id, &format!("node_name = \"{node}\"; migrate = true; {disks}"))
        };
        lab.apply(&hcl("$NODE"));
        let (system, data) = (lab.content(id, "scsi0"), lab.content(id, "scsi1"));
        lab.run(&["apply", "-auto-approve", &format!("-replace={VM}.v{id}")]).expect(0);
        lab.apply(&hcl("$OTHER_NODE"));
        assert_eq!((lab.content(id, "scsi1"), &lab.guest(id)["node"]), (data, &json!(fill("$OTHER_NODE"))));
        assert!(system.is_none() || lab.content(id, "scsi0") != system);
        lab.reimport("proxmox_disk.data", "$NODE/$SHARED_STORAGE/999999999/$NAME_PREFIX-data");
        lab.destroy();
        assert_eq!(lab.volumes("$OTHER_NODE"), [""; 0]);
    });
}

#[test]
fn protection_is_lifted_before_a_disk_goes_and_set_after() {
    anywhere(&[], |lab, [id]| {
        lab.apply(&vm(id, &(disks(&[("scsi0", "size = 1"), ("scsi1", "size = 1")]) + "protection = true")));
        lab.apply(&vm(id, &disks(&[("scsi0", "size = 1")])));
        lab.apply(&vm(id, "protection = true"));
        lab.assert_config(id, json!({"scsi0": null, "scsi1": null, "protection": 1}));
    });
}

#[test]
fn a_lasting_disk_stays_while_a_guest_that_is_migrating_has_it() {
    scenario(|lab| {
        lab.apply(&on_node("proxmox_disk", "data", r#"datastore_id = "shared"; name = "data"; size = 5"#));
        let volume = lab.volumes("pve1").remove(0);
        lab.make_vm(101, json!({"scsi0": volume}));
        let migration = json!({"method": "POST", "path": "/nodes/pve1/qemu/101/migrate", "params": {"target": "pve2"}});
        lab.fault(json!({"path": "/nodes/pve1/qemu/101/pending", "effect": "call", "call": migration}));
        lab.run(&["destroy", "-auto-approve"]).expect(1).assert_says("Guest 101 has it attached");
        assert_eq!((lab.volumes("pve1"), &lab.guest(101)["node"]), (vec![volume], &json!("pve2")));
    });
}

#[test]
fn a_device_whose_block_says_only_what_proxmox_implies_is_added() {
    scenario(|lab| {
        let devices = r#"efi_disk { type = "2m"; pre_enrolled_keys = false }; tpm_state { version = "v1.2" }"#;
        lab.make_template(900, json!({}));
        lab.apply(&vm(100, "started = false"));
        let clone = vm(101, &format!("started = false; clone {{ vm_id = 900 }}; {devices}"));
        lab.apply(&(vm(100, &format!("started = false; {devices}; cdrom {{ file_id = \"cdrom\" }}")) + &clone));
        for vmid in [100, 101] {
            let config = &lab.guest(vmid)["config"];
            assert!(config["efidisk0"].is_string() && config["tpmstate0"].is_string(), "{config}");
        }
        lab.assert_config(100, json!({"ide3": "cdrom,media=cdrom"}));
    });
}
