//! The settings, certificates, package sources and ZFS pools of a node.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn every_resource_has_a_whole_life() {
    anywhere_on_every_release(&[Need::Disposable], |lab, []| {
        lab.undo_with("PUT", "/nodes/$NODE/dns", lab.get("/nodes/$NODE/dns"));
        lab.undo_with("PUT", "/nodes/$NODE/time", json!({"timezone": lab.get("/nodes/$NODE/time")["timezone"]}));
        lab.undo_with("PUT", "/nodes/$NODE/config", json!({"delete": "description"}));
        lifecycle::run(
            lab,
            &[
                Case::new("proxmox_virtual_environment_dns.a", "/nodes/$NODE/dns")
                    .created(
                        r#"node_name = "$NODE"; domain = "a.test"; servers = ["127.0.0.1", "127.0.0.2"]"#,
                        json!({"search": "a.test", "dns2": "127.0.0.2"}),
                    )
                    .updated(
                        r#"node_name = "$NODE"; domain = "b.test"; servers = ["127.0.0.3"]"#,
                        json!({"search": "b.test", "dns1": "127.0.0.3", "dns2": null}),
                    )
                    .drifts(json!({"search": "x.test"}))
                    .remains(json!({"search": "b.test"}))
                    .imports("$NODE"),
                Case::new("proxmox_virtual_environment_time.a", "/nodes/$NODE/time")
                    .created(
                        r#"node_name = "$NODE"; time_zone = "Europe/Vienna""#,
                        json!({"timezone": "Europe/Vienna"}),
                    )
                    .updated(r#"node_name = "$NODE"; time_zone = "Asia/Tokyo""#, json!({"timezone": "Asia/Tokyo"}))
                    .drifts(json!({"timezone": "UTC"}))
                    .remains(json!({"timezone": "Asia/Tokyo"}))
                    .imports("$NODE"),
                Case::new("proxmox_node_config.a", "/nodes/$NODE/config")
                    .created(r#"node_name = "$NODE"; description = "a""#, json!({"description": "a\n"}))
                    .updated(r#"node_name = "$NODE"; description = "b""#, json!({"description": "b\n"}))
                    .drifts(json!({"description": "x"}))
                    .remains(json!({"description": "b\n"}))
                    .imports("$NODE"),
            ],
        );
    });
}

#[test]
fn the_hosts_file_has_a_whole_life() {
    on_every_release(|lab| {
        lifecycle::run(
            lab,
            &[Case::new("proxmox_virtual_environment_hosts.a", "/nodes/pve1/hosts")
                .created(
                    r#"node_name = "pve1"; entry { address = "127.0.0.1"; hostnames = ["a"] }"#,
                    json!({"data": "127.0.0.1\ta\n"}),
                )
                .updated(
                    r#"node_name = "pve1"; entry { address = "127.0.0.1"; hostnames = ["b", "c"] }"#,
                    json!({"data": "127.0.0.1\tb\tc\n"}),
                )
                .drifts_by("POST", "/nodes/pve1/hosts", json!({"data": "127.0.0.1 x\n"}))
                .remains(json!({"data": "127.0.0.1\tb\tc\n"}))
                .imports("pve1")],
        );
    });
}

#[test]
fn a_zfs_pool_has_a_whole_life() {
    on_every_release(|lab| {
        lab.log_in_as_root();
        lifecycle::run(lab, &[
Case::new("proxmox_node_disk_zfs.a", "/nodes/pve1/disks/zfs/tank").created(r#"node_name = "pve1"; name = "tank"; raidlevel = "mirror"; devices = ["/dev/sdb", "/dev/sdc"]; cleanup_disks = true"#, json!({"name": "tank"})).removed_by("DELETE", "/nodes/pve1/disks/zfs/tank", json!({"cleanup-disks": "1"})).imports("pve1/tank").updates_after_import(),
]);
    });
}

#[test]
fn a_package_source_is_added_switched_and_kept_as_configured() {
    on_every_release(|lab| {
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
    on_every_release(|lab| {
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
