//! The same life for the types that have engines of their own.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

fn guest(kind: &str, path: &str, cores: impl Fn(u32) -> String) -> Case {
    Case::new(&format!("{kind}.a"), &format!("/nodes/pve1/{path}/config"))
        .created(&format!("node_name = \"pve1\"; {}", cores(2)), json!({"cores": 2}))
        .updated(&format!("node_name = \"pve1\"; {}", cores(3)), json!({"cores": 3}))
        .drifts(json!({"cores": 8}))
        .removed_by("DELETE", &format!("/nodes/pve1/{path}"), json!({}))
        .imports(&format!("pve1/{}", path.split_once('/').unwrap().1))
}

fn stored(kind: &str, volid: &str) -> Case {
    let storage = "/nodes/pve1/storage/local/content";
    Case::new(&format!("{kind}.a"), storage).in_row(json!({"volid": volid})).removed_by(
        "DELETE",
        &format!("{storage}/{}", volid.replace('/', "%2F")),
        json!({}),
    )
}

fn interface(kind: &str, name: &str, rest: &str) -> Case {
    let body = |mtu: u32| format!("node_name = \"pve1\"; name = \"{name}\"; mtu = {mtu}; {rest}");
    let path = format!("/nodes/pve1/network/{name}");
    Case::new(&format!("proxmox_network_linux_{kind}.a"), &path)
        .created(&body(1400), json!({"mtu": 1400}))
        .updated(&body(1300), json!({"mtu": 1300}))
        .drifts(json!({"type": kind, "mtu": 1500}))
        .drifts_by("PUT", "/nodes/pve1/network", json!({}))
        .and_removed_by("PUT", "/nodes/pve1/network", json!({}))
        .imports(&format!("pve1:{name}"))
}

const LOCAL: &str = r#"node_name = "pve1"; datastore_id = "local""#;

#[test]
fn every_resource_has_a_whole_life() {
    on_both_versions(|lab| {
        lab.add_images();
        lab.make_template(9000, json!({}));
        let archive = format!("unprivileged = true; operating_system {{ template_file_id = \"{ARCHIVE}\" }}");
        let snippet = |data: &str| {
            format!("{LOCAL}; content_type = \"snippets\"; source_raw {{ file_name = \"a.yaml\"; data = \"{data}\" }}")
        };
        let download = |host: &str| format!("{LOCAL}; content_type = \"iso\"; url = \"https://{host}/a.iso\"");
        lab.control("POST", "urls", json!({"url": "https://b.test/a.iso", "size": 7}));
        let image = |data: &str| format!("{LOCAL}; file_name = \"b.iso\"; user_data = \"{data}\"");
        let cases = [
            guest(VM, "qemu/100", |cores| format!("vm_id = 100; started = false; cpu {{ cores = {cores} }}")),
            guest(CONTAINER, "lxc/101", |cores| {
                format!("vm_id = 101; started = false; cpu {{ cores = {cores} }}; {archive}")
            }),
            guest("proxmox_vm", "qemu/102", |cores| format!("id = 102; cpu = {{ cores = {cores} }}")),
            guest("proxmox_cloned_vm", "qemu/103", |cores| {
                format!("id = 103; started = false; clone = {{ source_vm_id = 9000 }}; cpu = {{ cores = {cores} }}")
            }),
            stored("proxmox_virtual_environment_file", "local:snippets/a.yaml")
                .created(&snippet("a"), json!({"size": 1}))
                .updated(&snippet("bb"), json!({"size": 2}))
                .imports("pve1/local:snippets/a.yaml"),
            stored("proxmox_download_file", "local:iso/a.iso")
                .created(&download("a.test"), json!({"size": 65536}))
                .updated(&download("b.test"), json!({"size": 7}))
                .imports("pve1/local:iso/a.iso"),
            stored("proxmox_cloud_init_iso", "local:iso/b.iso")
                .created(&image("a"), json!({}))
                .updated(&image("b"), json!({})),
            stored("proxmox_disk", "local:999999999/vm-999999999-data.raw")
                .created(&format!("{LOCAL}; name = \"data\"; size = 1"), json!({"size": 1 << 30})),
            interface("bridge", "vmbr1", ""),
            interface("vlan", "bond0.5", ""),
            interface("bond", "bond1", r#"slaves = ["eno3", "eno4"]"#),
        ];
        lifecycle::run(lab, &cases);
    });
}

#[test]
fn an_oci_image_has_a_whole_life_on_9() {
    scenario(|lab| {
        let image = |tag: u32| format!("{LOCAL}; file_name = \"app.tar\"; reference = \"registry.test/app:{tag}\"");
        let case = stored("proxmox_oci_image", "local:vztmpl/app.tar")
            .created(&image(1), json!({}))
            .updated(&image(2), json!({}))
            .imports("pve1/local:vztmpl/app.tar");
        lifecycle::run(lab, &[case]);
        assert_eq!(lab.count("POST", "oci-registry-pull"), 4, "an update first proves its source");
    });
}
