//! Volume groups, thin pools and file systems on a node's disks.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

#[test]
#[rustfmt::skip]
fn each_has_a_whole_life() {
    on_every_release(|lab| {
        lifecycle::run(lab, &[
            Case::new("proxmox_node_disk_lvmthin.a", "/nodes/pve1/disks/lvmthin")
                .created(r#"node_name = "pve1"; name = "fast"; device = "/dev/sdb"; cleanup_disks = true"#, json!({"vg": "fast"}))
                .imports("pve1/fast").in_row(json!({"lv": "fast"})).updates_after_import()
                .removed_by("DELETE", "/nodes/pve1/disks/lvmthin/fast", json!({"volume-group": "fast", "cleanup-disks": 1})),
            Case::new("proxmox_node_disk_directory.a", "/nodes/pve1/disks/directory")
                .created(r#"node_name = "pve1"; name = "dumps"; device = "/dev/sdc""#, json!({"type": "ext4"}))
                .imports("pve1/dumps").in_row(json!({"path": "/mnt/pve/dumps"}))
                .removed_by("DELETE", "/nodes/pve1/disks/directory/dumps", json!({"cleanup-disks": 1})),
        ]);
    });
}

fn on_disk(kind: &str, rest: &str) -> String {
    on_node(
        &format!("proxmox_node_disk_{kind}"),
        "a",
        &format!("name = \"mine\"; add_storage = true; cleanup_config = true; {rest}"),
    )
}

#[test]
fn none_is_destroyed_or_replaced_while_it_holds_a_volume() {
    for (kind, file) in [("lvm", "vm-500-disk-0"), ("lvmthin", "vm-500-disk-0"), ("directory", "vm-500-disk-0.raw")] {
        scenario(|lab| {
            lab.apply(&on_disk(kind, "device = \"/dev/sdb\""));
            let content = "/nodes/pve1/storage/mine/content";
            let volume = lab.api("POST", content, json!({"vmid": 500, "filename": file, "size": "1G"}));
            for hcl in [String::new(), on_disk(kind, "device = \"/dev/sdc\"")] {
                lab.apply_fails(&hcl).assert_says("Error: mine on pve1 holds a volume");
                assert_eq!(json!(lab.volumes("pve1")), json!([volume]));
            }
            lab.api("DELETE", &format!("{content}/{}", volume.as_str().unwrap()), json!({}));
            lab.destroy();
            assert!(lab.try_api("GET", "/storage/mine", json!({})).is_err());
        });
    }
}

#[test]
fn a_volume_group_is_imported_made_again_and_never_made_on_a_used_disk() {
    scenario(|lab| {
        lab.apply_fails(&on_disk("lvm", "device = \"/dev/sda\"")).assert_says("device '/dev/sda' is already in use");
        lab.apply(&on_node("proxmox_node_disk_lvm", "a", "name = \"mine\"; device = \"/dev/sdb\""));
        lab.api("DELETE", "/nodes/pve1/disks/lvm/mine", json!({"cleanup-disks": 1}));
        lab.apply_again().assert_says("1 added");
        lab.reimport("proxmox_node_disk_lvm.a", "pve1/mine");
    });
}
