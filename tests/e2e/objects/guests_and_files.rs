//! The same life for the types that have engines of their own.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

fn guest(kind: &str, api: &str, id: u32, cores: impl Fn(u32) -> String) -> Case {
    Case::new(&format!("{kind}.a"), &format!("/nodes/$NODE/{api}/{id}/config"))
        .created(&format!("node_name = \"$NODE\"; {}", cores(2)), json!({"cores": 2}))
        .updated(&format!("node_name = \"$NODE\"; {}", cores(3)), json!({"cores": 3}))
        .drifts(json!({"cores": 8}))
        .removed_by("DELETE", &format!("/nodes/$NODE/{api}/{id}"), json!({}))
        .imports(&format!("$NODE/{id}"))
}

fn stored(kind: &str, volid: &str) -> Case {
    let storage = &format!("/nodes/$NODE/storage/{}/content", volid.split(':').next().unwrap());
    Case::new(&format!("{kind}.a"), storage).in_row(json!({"volid": volid})).removed_by(
        "DELETE",
        &format!("{storage}/{}", volid.replace('/', "%2F")),
        json!({}),
    )
}

fn interface(kind: &str, name: &str, rest: &str) -> Case {
    let body = |mtu: u32| format!("node_name = \"$NODE\"; name = \"{name}\"; mtu = {mtu}; {rest}");
    let path = format!("/nodes/$NODE/network/{name}");
    Case::new(&format!("proxmox_network_linux_{kind}.a"), &path)
        .created(&body(1400), json!({"mtu": 1400}))
        .updated(&body(1300), json!({"mtu": 1300}))
        .drifts(json!({"type": kind, "mtu": 1500}))
        .drifts_by("PUT", "/nodes/$NODE/network", json!({}))
        .and_removed_by("PUT", "/nodes/$NODE/network", json!({}))
        .imports(&format!("$NODE:{name}"))
}

const LOCAL: &str = r#"node_name = "$NODE"; datastore_id = "$FILE_STORAGE""#;

#[test]
fn vms_have_a_whole_life() {
    anywhere_on_every_release(&[], |lab, [full, bare, cloned, template]| {
        lab.make_template(template, json!({}));
        let source = format!("clone = {{ source_vm_id = {template} }}");
        let cases = [
            guest(VM, "qemu", full, |cores| format!("vm_id = {full}; started = false; cpu {{ cores = {cores} }}")),
            guest("proxmox_vm", "qemu", bare, |cores| format!("id = {bare}; cpu = {{ cores = {cores} }}")),
            guest("proxmox_cloned_vm", "qemu", cloned, |cores| {
                format!("id = {cloned}; started = false; {source}; cpu = {{ cores = {cores} }}")
            }),
        ];
        lifecycle::run(lab, &cases);
    });
}

#[test]
fn a_container_has_a_whole_life() {
    anywhere_on_every_release(&[Need::Containers], |lab, [id]| {
        let system = r#"unprivileged = true; operating_system { template_file_id = "$ARCHIVE" }; disk { datastore_id = "$STORAGE" }"#;
        let body = |cores| format!("vm_id = {id}; started = false; cpu {{ cores = {cores} }}; {system}");
        lifecycle::run(lab, &[guest(CONTAINER, "lxc", id, body)]);
    });
}

#[test]
fn files_and_lasting_disks_have_a_whole_life() {
    anywhere_on_every_release(&[Need::Files, Need::Ssh], |lab, []| {
        let snippet = |data: &str| {
            let source = format!("source_raw {{ file_name = \"$NAME_PREFIX-a.yaml\"; data = \"{data}\" }}");
            format!("{LOCAL}; content_type = \"snippets\"; {source}")
        };
        let image = |data: &str| format!("{LOCAL}; file_name = \"$NAME_PREFIX-b.iso\"; user_data = \"{data}\"");
        let is_file_storage = lab.get("/storage/$STORAGE").get("path").is_some();
        let disk =
            if is_file_storage { "999999999/vm-999999999-$NAME_PREFIX-a.raw" } else { "vm-999999999-$NAME_PREFIX-a" };
        let cases = [
            stored("proxmox_virtual_environment_file", "$FILE_STORAGE:snippets/$NAME_PREFIX-a.yaml")
                .created(&snippet("a"), json!({"size": 1}))
                .updated(&snippet("bb"), json!({"size": 2}))
                .imports("$NODE/$FILE_STORAGE:snippets/$NAME_PREFIX-a.yaml"),
            stored("proxmox_cloud_init_iso", "$FILE_STORAGE:iso/$NAME_PREFIX-b.iso")
                .created(&image("a"), json!({}))
                .updated(&image("b"), json!({})),
            stored("proxmox_disk", &format!("$STORAGE:{disk}")).created(
                r#"node_name = "$NODE"; datastore_id = "$STORAGE"; name = "$NAME_PREFIX-a"; size = 1"#,
                json!({"size": 1 << 30}),
            ),
        ];
        lifecycle::run(lab, &cases);
    });
}

#[test]
fn a_download_has_a_whole_life() {
    on_every_release(|lab| {
        let download = |host: &str| format!("{LOCAL}; content_type = \"iso\"; url = \"https://{host}/a.iso\"");
        lab.control("POST", "urls", json!({"url": "https://b.test/a.iso", "size": 7}));
        let case = stored("proxmox_download_file", "local:iso/a.iso")
            .created(&download("a.test"), json!({"size": 65536}))
            .updated(&download("b.test"), json!({"size": 7}))
            .imports("pve1/local:iso/a.iso");
        lifecycle::run(lab, &[case]);
    });
}

#[test]
fn interfaces_have_a_whole_life() {
    anywhere_on_every_release(&[Need::Disposable, Need::SpareCards], |lab, []| {
        let bond = interface("bond", "bond1", r#"slaves = ["eno3", "eno4"]"#);
        lifecycle::run(lab, &[interface("bridge", "vmbr1", ""), interface("vlan", "bond0.5", ""), bond]);
    });
}

#[test]
fn an_oci_image_has_a_whole_life_on_9() {
    since(pve_sim::Release::V9_1, |lab| {
        let image = |tag: u32| format!("{LOCAL}; file_name = \"app.tar\"; reference = \"registry.test/app:{tag}\"");
        let case = stored("proxmox_oci_image", "local:vztmpl/app.tar")
            .created(&image(1), json!({}))
            .updated(&image(2), json!({}))
            .imports("pve1/local:vztmpl/app.tar");
        lifecycle::run(lab, &[case]);
        assert_eq!(lab.count("POST", "oci-registry-pull"), 4, "an update first proves its source");
    });
}
