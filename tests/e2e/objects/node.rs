//! The settings, certificates, package sources and ZFS pools of a node.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn every_resource_has_a_whole_life() {
    on_both_versions(|lab| {
        lab.log_in_as_root();
        lifecycle::run(lab, &[
Case::new("proxmox_virtual_environment_dns.a", "/nodes/pve1/dns").created(r#"node_name = "pve1"; domain = "a.test"; servers = ["192.0.2.1", "192.0.2.2"]"#, json!({"search": "a.test", "dns2": "192.0.2.2"})).updated(r#"node_name = "pve1"; domain = "b.test"; servers = ["192.0.2.3"]"#, json!({"search": "b.test", "dns1": "192.0.2.3", "dns2": null})).drifts(json!({"search": "x.test"})).remains(json!({"search": "b.test"})).imports("pve1"),
Case::new("proxmox_virtual_environment_time.a", "/nodes/pve1/time").created(r#"node_name = "pve1"; time_zone = "Europe/Vienna""#, json!({"timezone": "Europe/Vienna"})).updated(r#"node_name = "pve1"; time_zone = "Asia/Tokyo""#, json!({"timezone": "Asia/Tokyo"})).drifts(json!({"timezone": "UTC"})).remains(json!({"timezone": "Asia/Tokyo"})).imports("pve1"),
Case::new("proxmox_virtual_environment_hosts.a", "/nodes/pve1/hosts").created(r#"node_name = "pve1"; entry { address = "127.0.0.1"; hostnames = ["a"] }"#, json!({"data": "127.0.0.1\ta\n"})).updated(r#"node_name = "pve1"; entry { address = "127.0.0.1"; hostnames = ["b", "c"] }"#, json!({"data": "127.0.0.1\tb\tc\n"})).drifts_by("POST", "/nodes/pve1/hosts", json!({"data": "127.0.0.1 x\n"})).remains(json!({"data": "127.0.0.1\tb\tc\n"})).imports("pve1"),
Case::new("proxmox_node_config.a", "/nodes/pve1/config").created(r#"node_name = "pve1"; description = "a""#, json!({"description": "a\n"})).updated(r#"node_name = "pve1"; description = "b""#, json!({"description": "b\n"})).drifts(json!({"description": "x"})).remains(json!({"description": "b\n"})).imports("pve1"),
Case::new("proxmox_node_disk_zfs.a", "/nodes/pve1/disks/zfs/tank").created(r#"node_name = "pve1"; name = "tank"; raidlevel = "mirror"; devices = ["/dev/sdb", "/dev/sdc"]; cleanup_disks = true"#, json!({"name": "tank"})).removed_by("DELETE", "/nodes/pve1/disks/zfs/tank", json!({"cleanup-disks": "1"})).imports("pve1/tank").updates_after_import(),
]);
    });
}

#[test]
fn a_package_source_is_added_switched_and_kept_as_configured() {
    on_both_versions(|lab| {
        let place =
            "file_path = proxmox_apt_standard_repository.a.file_path; index = proxmox_apt_standard_repository.a.index";
        let hcl = |is_on: bool| {
            resource("proxmox_apt_standard_repository", "a", r#"node = "pve1"; handle = "no-subscription""#)
                + &resource("proxmox_apt_repository", "a", &format!("node = \"pve1\"; {place}; enabled = {is_on}"))
        };
        let status = || {
            let listed = lab.get("/nodes/pve1/apt/repositories")["standard-repos"].as_array().unwrap().clone();
            listed.iter().find(|row| row["handle"] == "no-subscription").unwrap()["status"].clone()
        };
        lab.apply(&hcl(true));
        assert_eq!(status(), 1);
        lab.write(&hcl(false));
        lab.run(&["apply", "-auto-approve"]).expect(0);
        assert_eq!(status(), 0);
        let state = lab.state("proxmox_apt_repository.a");
        let (file, index) = (state["file_path"].as_str().unwrap(), &state["index"]);
        lab.api("POST", "/nodes/pve1/apt/repositories", json!({"path": file, "index": index, "enabled": 1}));
        lab.apply_again();
        assert_eq!(status(), 0);
        lab.reimport("proxmox_apt_repository.a", &format!("pve1,{file},{index}"));
        lab.reimport("proxmox_apt_standard_repository.a", "pve1,no-subscription");
        lab.control(
            "DELETE",
            &format!("nodes/pve1/apt/{}", file.trim_start_matches("/etc/apt/").replace('/', "%2F")),
            json!(null),
        );
        lab.apply_again().assert_says("proxmox_apt_standard_repository.a will be created");
        lab.destroy();
    });
}

#[test]
fn certificates_are_installed_changed_restored_and_removed() {
    on_both_versions(|lab| {
        lab.log_in_as_root();
        lab.api("POST", "/cluster/acme/account", json!({"contact": "a@a.test", "tos_url": "https://acme.test/tos"}));
        let names = |node: &str| {
            let all = lab.get(&format!("/nodes/{node}/certificates/info")).as_array().unwrap().clone();
            all.iter().find(|file| file["filename"] == "pveproxy-ssl.pem").map(|file| file["san"].clone())
        };
        for name in ["a.test", "b.test"] {
            let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
            let files =
                format!("certificate = {:?}; private_key = {:?}", made.cert.pem(), made.signing_key.serialize_pem());
            let ordered = format!("node_name = \"pve2\"; account = \"default\"; domains = [{{ domain = \"{name}\" }}]");
            lab.apply(
                &(on_node("proxmox_virtual_environment_certificate", "a", &files)
                    + &resource("proxmox_acme_certificate", "a", &ordered)),
            );
            assert_eq!(["pve1", "pve2"].map(names), [Some(json!([name])), Some(json!([name]))]);
        }
        for node in ["pve1", "pve2"] {
            lab.api("DELETE", &format!("/nodes/{node}/certificates/custom"), json!({}));
        }
        lab.apply_again().assert_says("2 added");
        lab.reimport("proxmox_acme_certificate.a", "pve2");
        lab.destroy();
        assert_eq!(["pve1", "pve2"].map(names), [None, None]);
    });
}
