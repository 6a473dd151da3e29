//! Creating, cloning, changing and importing a container.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

const ROOT: &str = "disk { datastore_id = \"$STORAGE\"; size = 2 }; ";

/// A container whose root volume is on the given storage.
fn rooted(id: u32, body: &str) -> String {
    container(id, &format!("{ROOT}{body}"))
}

fn with_images(test: impl FnOnce(&Lab)) {
    scenario(|lab| {
        lab.add_images();
        test(lab);
    });
}

#[test]
fn mount_points_grow_in_place_and_are_matched_by_path() {
    anywhere(&[Need::Containers], |lab, [id]| {
        let mount = |path: &str, size: &str| {
            format!("mount_point {{ volume = \"$STORAGE\"; path = \"{path}\"; size = \"{size}\" }}; ")
        };
        let volume = |key: &str| lab.guest(id)["config"][key].as_str().unwrap().split(',').next().unwrap().to_owned();
        lab.apply(&rooted(id, &(mount("/a", "1G") + &mount("/b", "2G"))));
        let (first, second, data) = (volume("mp0"), volume("mp1"), lab.content(id, "mp1"));
        lab.apply(&rooted(id, &(mount("/a", "1G") + &mount("/b", "3G")))).assert_says("updated in-place");
        assert_eq!(lab.count("POST", "status/shutdown"), 0);
        lab.apply(&rooted(id, &mount("/b", "3G"))).assert_says("updated in-place");
        lab.assert_config(id, json!({"mp0": null, "mp1": "mp=/b,size=3G", "unused0": first}));
        assert_eq!((volume("mp1"), lab.content(id, "mp1")), (second, data));
    });
}

#[test]
fn tags_are_equal_in_any_order_and_case_and_their_drift_is_repaired() {
    anywhere(&[Need::Containers], |lab, [id]| {
        lab.apply(&rooted(id, r#"tags = ["Web", "db"]"#));
        lab.api("PUT", &format!("/nodes/$NODE/lxc/{id}/config"), json!({"tags": "db"}));
        lab.apply_again();
        lab.assert_config(id, json!({"tags": "db;web"}));
    });
}

#[test]
fn a_change_of_power_or_of_a_timeout_writes_no_config() {
    anywhere(&[Need::RunningContainers], |lab, [id]| {
        lab.apply(&rooted(id, ""));
        lab.clear_requests();
        lab.apply(&rooted(id, "started = false"));
        lab.apply(&rooted(id, "started = false; timeout_update = 5"));
        assert_eq!(lab.write_lines(), [fill(&format!("POST /nodes/$NODE/lxc/{id}/status/shutdown"))]);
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
    anywhere(&[Need::Containers, Need::Bridge, Need::Release8], |lab, [id]| {
        let card =
            |rest: &str| rooted(id, &format!("network_interface {{ name = \"eth0\"; bridge = \"$BRIDGE\"; {rest} }}"));
        lab.apply(&card(""));
        lab.plan_fails(&card("host_managed = true")).assert_says("needs Proxmox VE 9.1");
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
    anywhere(&[Need::Containers], |lab, [id]| {
        let address = format!("{CONTAINER}.c{id}");
        lab.apply(&rooted(id, "initialization { user_account { password = \"secret\" } }"));
        lab.clear_requests();
        lab.run(&["state", "rm", &address]).expect(0);
        lab.run(&["import", &address, &format!("$NODE/{id}")]).expect(0);
        assert_eq!(lab.apply_again().changes(), [(&*address, "updated in-place")]);
        lab.assert_no_writes();
    });
}

#[test]
fn clones_of_one_template_keep_its_settings_and_migrate() {
    anywhere(&[Need::Containers, Need::OtherNode], |lab, [template, first, second]| {
        let hcl = |node: &str| {
            let body =
                format!("node_name = \"{node}\"; migrate = true; clone {{ vm_id = {CONTAINER}.c{template}.vm_id }}");
            rooted(template, "template = true; memory { dedicated = 768 }")
                + &container(first, &body)
                + &container(second, &body)
        };
        lab.apply(&hcl("$NODE"));
        let status = lab.guest(first)["status"].clone();
        lab.apply(&hcl("$OTHER_NODE"));
        lab.assert_config(second, json!({"memory": 768, "template": null}));
        assert_eq!((&lab.guest(first)["node"], &lab.guest(first)["status"]), (&json!(fill("$OTHER_NODE")), &status));
        assert!(is_real() || status == "running");
        lab.reimport(&format!("{CONTAINER}.c{first}"), &first.to_string());
    });
}

#[test]
fn id_maps_are_written_changed_and_removed() {
    anywhere(&[Need::Containers, Need::Ssh], |lab, [id]| {
        let map = |host: u32| {
            ["uid", "gid"]
                .map(|kind| format!("idmap {{ type = \"{kind}\"; container_id = 0; host_id = {host}; size = 65536 }}"))
                .join("; ")
        };
        let held = || lab.get(&format!("/nodes/$NODE/lxc/{id}/config"))["lxc"].clone();
        for host in [100_000, 200_000] {
            lab.apply(&rooted(id, &map(host)));
            assert_eq!(
                held(),
                json!([["lxc.idmap", format!("u 0 {host} 65536")], ["lxc.idmap", format!("g 0 {host} 65536")]])
            );
        }
        lab.apply(&rooted(id, ""));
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
