//! Ceph's file systems, its metadata servers, and both spellings of erasure coding.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

#[test]
#[rustfmt::skip]
fn a_metadata_server_has_a_whole_life() {
    on_every_release(|lab| {
        lifecycle::run(lab, &[
            Case::new("proxmox_ceph_mds.a", "/nodes/pve1/ceph/mds")
                .created(r#"node_name = "pve2"; name = "second""#, json!({"host": "pve2"}))
                .imports("pve2/second").in_row(json!({"name": "second"})).removed_by("DELETE", "/nodes/pve2/ceph/mds/second", json!({})),
        ]);
    });
}

fn pool(lab: &Lab, name: &str) -> serde_json::Value {
    lab.get(&format!("/nodes/pve1/ceph/pool/{name}/status"))
}

#[test]
fn a_file_system_waits_for_its_server_and_is_never_destroyed() {
    on_release(pve_sim::Release::V9_2, |lab| {
        let hcl = |pools: &str| {
            on_node("proxmox_ceph_fs", "a", &format!("name = \"files\"; pg_num = 32; {pools}"))
                + &on_node("proxmox_ceph_mds", "a", "name = \"first\"")
        };
        lab.apply(&hcl("data_pool = { size = 2 }"));
        assert!(lifecycle::has(&pool(lab, "files_data"), &json!({"size": 2, "pg_num": 32})));
        lab.apply(&hcl("data_pool = { size = 2 }; metadata_pool = { size = 4; min_size = 3 }"));
        assert!(lifecycle::has(&pool(lab, "files_metadata"), &json!({"size": 4, "min_size": 3})));
        lab.api("PUT", "/nodes/pve1/ceph/pool/files_data", json!({"size": 3}));
        lab.apply_again();
        assert_eq!(pool(lab, "files_data")["size"], 2);
        lab.reimport("proxmox_ceph_fs.a", "pve1/files");
        lab.api("DELETE", "/nodes/pve1/ceph/fs/files", json!({"remove-pools": 1}));
        lab.apply_again().assert_says("1 added");

        lab.apply_fails("").assert_says("pveceph fs destroy files");
        lab.api("DELETE", "/nodes/pve1/ceph/fs/files", json!({"remove-pools": 1}));
        lab.destroy();
    });
}

#[test]
fn erasure_coding_is_the_same_as_text_and_as_an_object() {
    on_every_cli(|lab| {
        let hcl = |rest: &str| on_node("proxmox_ceph_pool", "a", &format!("name = \"cold\"; erasure_coding = {rest}"));
        lab.apply(&hcl("{ k = 3; m = 2; failure_domain = \"osd\" }; data_pool = { min_size = 3 }"));
        assert!(lifecycle::has(&pool(lab, "cold-data"), &json!({"size": 5, "min_size": 3})));
        assert_eq!(lab.state("proxmox_ceph_pool.a")["metadata_pool_name"], "cold-metadata");
        lab.plan_of(&hcl("\"m=2,k=3,failure-domain=osd\"; min_size = 3")).expect(0);
        lab.plan_of(&hcl("{ k = 4; m = 2 }")).assert_says("must be replaced");
        lab.plan_fails(&hcl("{ k = 4 }")).assert_says("an object with `k` and `m`");
        lab.apply(&hcl("\"k=3,m=2,failure-domain=osd\"; min_size = 4"));
        assert_eq!(lab.state("proxmox_ceph_pool.a")["data_pool"]["min_size"], 4);
    });
}
