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
