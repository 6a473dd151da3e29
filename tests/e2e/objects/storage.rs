//! Storages.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn a_directory_has_a_whole_life() {
    anywhere_on_every_release(&[Need::Disposable], |lab, []| {
        lifecycle::run(lab, &[
Case::new("proxmox_storage_directory.a", "/storage/directory").created(r#"id = "directory"; path = "/mnt/a"; nodes = ["$NODE"]; content = ["iso"]"#, json!({"nodes": "$NODE", "content": "iso", "path": "/mnt/a"})).updated(r#"id = "directory"; path = "/mnt/a"; disable = true; content = ["backup"]; backups { keep_last = 2 }"#, json!({"nodes": null, "disable": "1", "content": "backup", "prune-backups": "keep-last=2"})).drifts(json!({"disable": "0"})).imports("directory"),
]);
    });
}

#[test]
fn storages_on_other_devices_and_servers_have_a_whole_life() {
    on_every_release(|lab| {
        lifecycle::run(lab, &[
Case::new("proxmox_storage_lvm.a", "/storage/lvm").created(r#"id = "lvm"; volume_group = "aa"; nodes = ["pve1"]; content = ["images"]"#, json!({"nodes": "pve1", "vgname": "aa"})).updated(r#"id = "lvm"; volume_group = "aa"; disable = true; wipe_removed_volumes = true"#, json!({"nodes": null, "disable": "1", "saferemove": "1"})).drifts(json!({"disable": "0"})).imports("lvm"),
Case::new("proxmox_storage_lvmthin.a", "/storage/lvmthin").created(r#"id = "lvmthin"; volume_group = "bb"; thin_pool = "cc"; nodes = ["pve1"]; content = ["images"]"#, json!({"nodes": "pve1", "thinpool": "cc"})).updated(r#"id = "lvmthin"; volume_group = "bb"; thin_pool = "cc"; disable = true; content = ["rootdir"]"#, json!({"nodes": null, "disable": "1", "content": "rootdir"})).drifts(json!({"disable": "0"})).imports("lvmthin"),
Case::new("proxmox_storage_zfspool.a", "/storage/zfspool").created(r#"id = "zfspool"; zfs_pool = "rpool/a"; nodes = ["pve1"]; blocksize = "8k""#, json!({"nodes": "pve1", "blocksize": "8k"})).updated(r#"id = "zfspool"; zfs_pool = "rpool/a"; disable = true; thin_provision = true"#, json!({"nodes": null, "disable": "1", "sparse": "1"})).drifts(json!({"disable": "0"})).imports("zfspool"),
Case::new("proxmox_storage_nfs.a", "/storage/nfs").created(r#"id = "nfs"; server = "a.test"; export = "/a"; nodes = ["pve1"]; options = "vers=3""#, json!({"nodes": "pve1", "options": "vers=3"})).updated(r#"id = "nfs"; server = "a.test"; export = "/a"; disable = true; options = "vers=4""#, json!({"nodes": null, "disable": "1", "options": "vers=4"})).drifts(json!({"disable": "0"})).imports("nfs"),
Case::new("proxmox_storage_cifs.a", "/storage/cifs").created(r#"id = "cifs"; server = "a.test"; share = "a"; username = "a"; password = "b"; nodes = ["pve1"]; content = ["iso"]"#, json!({"nodes": "pve1", "share": "a"})).updated(r#"id = "cifs"; server = "a.test"; share = "a"; username = "a"; password = "b"; disable = true; content = ["vztmpl"]"#, json!({"nodes": null, "disable": "1", "content": "vztmpl"})).drifts(json!({"disable": "0"})).imports("cifs").updates_after_import(),
Case::new("proxmox_storage_pbs.a", "/storage/pbs").created(r#"id = "pbs"; server = "a.test"; datastore = "a"; username = "a@pbs"; password = "b"; nodes = ["pve1"]; backups { keep_daily = 1 }"#, json!({"nodes": "pve1", "datastore": "a"})).updated(r#"id = "pbs"; server = "a.test"; datastore = "a"; username = "a@pbs"; password = "b"; disable = true; backups { keep_daily = 2 }"#, json!({"nodes": null, "disable": "1", "prune-backups": "keep-daily=2"})).drifts(json!({"disable": "0"})).imports("pbs").updates_after_import(),
]);
    });
}

#[test]
fn retention_that_nobody_set_is_no_diff() {
    anywhere(&[Need::Disposable], |lab, []| {
        lab.apply(&resource("proxmox_storage_directory", "a", "id = \"aa\"; path = \"/mnt/a\""));
        lab.api("PUT", "/storage/aa", json!({"prune-backups": "keep-all=1"}));
        lab.assert_empty_plan();
    });
}

#[test]
#[rustfmt::skip]
fn ceph_iscsi_and_btrfs_storages_have_a_whole_life() {
    anywhere_on_every_release(&[Need::Disposable], |lab, []| {
        lifecycle::run(lab, &[
            Case::new("proxmox_storage_btrfs.a", "/storage/btrfs")
                .created(r#"id = "btrfs"; path = "/mnt/b"; disable = true; no_copy_on_write = true"#, json!({"type": "btrfs", "nocow": 1}))
                .updated(r#"id = "btrfs"; path = "/mnt/b"; disable = true; content = ["iso"]; is_mountpoint = "yes""#, json!({"nocow": null, "content": "iso", "is_mountpoint": "yes"}))
                .drifts(json!({"content": "backup"})).imports("btrfs"),
            Case::new("proxmox_storage_rbd.a", "/storage/rbd")
                .created(r#"id = "rbd"; pool = "a"; namespace = "n"; disable = true"#, json!({"type": "rbd", "pool": "a", "namespace": "n"}))
                .updated(r#"id = "rbd"; pool = "a"; namespace = "n"; disable = true; krbd = true"#, json!({"krbd": 1}))
                .drifts(json!({"krbd": 0})).imports("rbd"),
            Case::new("proxmox_storage_cephfs.a", "/storage/cephfs")
                .created(r#"id = "cephfs"; fs_name = "files"; disable = true; options = "noatime""#, json!({"fs-name": "files", "content": "backup", "options": "noatime"}))
                .updated(r#"id = "cephfs"; fs_name = "files"; disable = true; content = ["iso"]"#, json!({"content": "iso", "options": null}))
                .drifts(json!({"content": "backup"})).imports("cephfs"),
            Case::new("proxmox_storage_iscsi.a", "/storage/san")
                .created(r#"id = "san"; portal = "127.0.0.9"; target = "iqn.2005-10.test.a:b"; disable = true"#, json!({"type": "iscsi", "content": "images"}))
                .updated(r#"id = "san"; portal = "127.0.0.9"; target = "iqn.2005-10.test.a:b"; disable = true; content = ["none"]"#, json!({"content": "none"}))
                .drifts(json!({"content": "images"})).imports("san"),
        ]);
    });
}

#[test]
#[rustfmt::skip]
fn zfs_over_iscsi_has_a_whole_life() {
    on_every_release(|lab| {
        lifecycle::run(lab, &[
            Case::new("proxmox_storage_zfs_iscsi.a", "/storage/nas")
                .created(r#"id = "nas"; portal = "a.test"; target = "iqn.a"; zfs_pool = "tank"; iscsi_provider = "LIO"; lio_tpg = "tpg1""#, json!({"type": "zfs", "blocksize": "4k", "lio_tpg": "tpg1"}))
                .updated(r#"id = "nas"; portal = "a.test"; target = "iqn.a"; zfs_pool = "tank"; iscsi_provider = "LIO"; thin_provision = true"#, json!({"lio_tpg": null, "sparse": 1}))
                .drifts(json!({"sparse": 0})).imports("nas"),
        ]);
    });
}

#[test]
fn a_lun_is_attached_and_outlives_its_vm() {
    scenario(|lab| {
        let lun = "0.0.1.scsi-360014050000000000000000000000001";
        let san = resource("proxmox_storage_iscsi", "a", r#"id = "san"; portal = "a.test"; target = "iqn.a""#);
        let attached =
            disk("scsi1", &format!("datastore_id = proxmox_storage_iscsi.a.id; path_in_datastore = \"{lun}\""));
        lab.apply(&(san.clone() + &vm(100, &attached)));
        lab.assert_config(100, json!({"scsi1": format!("san:{lun},size=16G")}));
        lab.reimport(&format!("{VM}.v100"), "pve1/100");
        lab.apply(&(san.clone() + &vm(100, "")));
        lab.apply(&(san.clone() + &vm(100, &attached)));
        lab.apply(&san);
        assert!(lab.volumes("pve1").contains(&format!("san:{lun}")));
    });
}
