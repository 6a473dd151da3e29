//! Creating, cloning, changing and importing a container.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

fn with_images(test: impl FnOnce(&Lab)) {
    scenario(|lab| {
        lab.add_images();
        test(lab);
    });
}

#[test]
fn mount_points_grow_in_place_and_are_matched_by_path() {
    with_images(|lab| {
        let mount = |path: &str, size: &str| {
            format!("mount_point {{ volume = \"local-lvm\"; path = \"{path}\"; size = \"{size}\" }}; ")
        };
        lab.apply(&container(200, &(mount("/a", "1G") + &mount("/b", "2G"))));
        let before = lab.guest(200)["volumes"].clone();
        lab.apply(&container(200, &(mount("/a", "1G") + &mount("/b", "20G")))).assert_says("updated in-place");
        assert_eq!(lab.guest(200)["shutdowns"], 0);
        lab.apply(&container(200, &mount("/b", "20G"))).assert_says("updated in-place");
        lab.assert_config(200, json!({"mp0": null, "mp1": "mp=/b,size=20G", "unused0": before["mp0"]["volid"]}));
        assert_eq!(lab.guest(200)["volumes"]["mp1"]["content_id"], before["mp1"]["content_id"]);
    });
}

#[test]
fn tags_are_equal_in_any_order_and_case_and_their_drift_is_repaired() {
    with_images(|lab| {
        lab.apply(&container(200, r#"tags = ["Web", "db"]"#));
        lab.api("PUT", "/nodes/pve1/lxc/200/config", json!({"tags": "db"}));
        lab.apply_again();
        lab.assert_config(200, json!({"tags": "db;web"}));
    });
}

#[test]
fn a_change_of_power_or_of_a_timeout_writes_no_config() {
    with_images(|lab| {
        lab.apply(&container(200, ""));
        lab.clear_requests();
        lab.apply(&container(200, "started = false"));
        lab.apply(&container(200, "started = false; timeout_update = 5"));
        assert_eq!(lab.write_lines(), ["POST /nodes/pve1/lxc/200/status/shutdown"]);
    });
}

#[test]
fn a_token_creates_a_privileged_container_and_a_warning_is_no_failure() {
    with_images(|lab| {
        lab.log_in_as(json!({"user": "ci@pve", "grants": {"/": ["Administrator"]}}));
        lab.fault(json!({"method": "POST", "path": "/nodes/pve1/lxc", "effect": "task_warning", "message": "Systemd 257 detected"}));
        let system = format!("operating_system {{ template_file_id = \"{ARCHIVE}\"; type = \"debian\" }}");
        lab.apply(&container(200, &system)).assert_says("Systemd 257 detected");
        lab.assert_config(200, json!({"features": null, "unprivileged": "!1", "ostype": "debian"}));
    });
}

#[test]
fn a_newer_option_names_its_release() {
    on_version_8(|lab| {
        lab.add_images();
        lab.apply(&container(200, "network_interface { name = \"eth0\" }"));
        lab.plan_fails(&container(200, "network_interface { name = \"eth0\"; host_managed = true }"))
            .assert_says("needs Proxmox VE 9.1");
    });
}

#[test]
fn a_start_waits_past_the_link_local_address() {
    with_images(|lab| {
        lab.script("200", json!({"address_after_queries": 3, "addresses": {"net0": ["192.0.2.20/24"]}}));
        let network =
            "network_interface { name = \"eth0\" }; initialization { ip_config { ipv4 { address = \"dhcp\" } } }";
        lab.apply(&container(200, &format!("{network}; wait_for_ip {{ ipv4 = true }}")));
        assert_eq!(lab.state(&format!("{CONTAINER}.c200"))["ipv4"], json!({"eth0": "192.0.2.20"}));
    });
}

#[test]
fn an_import_replaces_nothing_for_what_proxmox_cannot_tell() {
    with_images(|lab| {
        let address = format!("{CONTAINER}.c200");
        lab.apply(&container(200, "initialization { user_account { password = \"secret\" } }"));
        lab.clear_requests();
        lab.run(&["state", "rm", &address]).expect(0);
        lab.run(&["import", &address, "pve1/200"]).expect(0);
        assert_eq!(lab.apply_again().changes(), [(&*address, "updated in-place")]);
        lab.assert_no_writes();
    });
}

#[test]
fn clones_of_one_template_keep_its_settings_and_migrate() {
    with_images(|lab| {
        let template =
            container(200, "template = true; memory { dedicated = 768 }; disk { datastore_id = \"local-lvm\" }");
        let hcl = |node: &str| {
            let body = format!("node_name = \"{node}\"; migrate = true; clone {{ vm_id = {CONTAINER}.c200.vm_id }}");
            template.clone() + &container(201, &body) + &container(202, &body)
        };
        lab.apply(&hcl("pve1"));
        lab.apply(&hcl("pve2"));
        lab.assert_config(202, json!({"memory": 768, "template": null}));
        assert_eq!((&lab.guest(201)["node"], &lab.guest(201)["status"]), (&json!("pve2"), &json!("running")));
        lab.reimport(&format!("{CONTAINER}.c201"), "201");
    });
}

#[test]
fn id_maps_are_written_changed_and_removed() {
    with_images(|lab| {
        let map = |host: u32| {
            ["uid", "gid"]
                .map(|kind| format!("idmap {{ type = \"{kind}\"; container_id = 0; host_id = {host}; size = 65536 }}"))
                .join("; ")
        };
        let held = || lab.get("/nodes/pve1/lxc/200/config")["lxc"].clone();
        for host in [100_000, 200_000] {
            lab.apply(&container(200, &map(host)));
            assert_eq!(
                held(),
                json!([["lxc.idmap", format!("u 0 {host} 65536")], ["lxc.idmap", format!("g 0 {host} 65536")]])
            );
        }
        lab.apply(&container(200, ""));
        assert!(held().is_null());
    });
}

#[test]
fn a_resize_that_lost_the_quorum_half_way_is_finished_by_the_next_apply() {
    with_images(|lab| {
        lab.apply(&container(200, "disk { size = 4 }"));
        let rule = lab.fault(json!({"path": "*/resize", "effect": "task_hold"}));
        lab.write(&container(200, "disk { size = 5 }"));
        let running = lab.start(&["apply", "-auto-approve"]);
        eventually(|| lab.count("PUT", "resize") == 1 && lab.control("GET", &rule, json!(null))["fired"] == 1);
        lab.control("PUT", "cluster", json!({"quorate": false}));
        lab.control("DELETE", &rule, json!(null));
        running.wait().expect(1);
        lab.control("PUT", "cluster", json!({"quorate": true}));
        lab.apply_again();
        lab.assert_config(200, json!({"rootfs": "size=5121M"}));
    });
}
