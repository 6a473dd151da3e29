//! The examples of the reference. They refer to each other, and so make one configuration.

use std::fs;
use std::path::{Path, PathBuf};

use pve_sim::Release;

use crate::harness::{Lab, on_every_cli, on_every_release, scenario};

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The examples in `examples/<kind>`, by type.
pub fn of_kind(kind: &str) -> Vec<(String, String)> {
    in_folder(&in_repository("examples").join(kind))
}

fn in_folder(folder: &Path) -> Vec<(String, String)> {
    let folders = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |folder: PathBuf| {
        let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        (folder.file_name().unwrap().display().to_string(), fs::read_to_string(file).unwrap())
    };
    let mut examples: Vec<_> = folders.map(read).collect();
    examples.sort();
    examples
}

/// Those that work on the lab's release.
pub fn joined(lab: &Lab, kind: &str) -> String {
    joined_from(lab, &in_repository("examples").join(kind))
}

pub fn joined_from(lab: &Lab, folder: &Path) -> String {
    for_release(lab, folder).map(|(_, hcl)| hcl).collect()
}

pub fn for_release(lab: &Lab, folder: &Path) -> impl Iterator<Item = (String, String)> + use<> {
    let lacking: &[&str] = match lab.release {
        Release::V8_4 => &["harule", "fabric", "oci_image", "apt_repository", "custom_cpu"],
        Release::V9_1 => &["hagroup", "custom_cpu"],
        _ => &["hagroup"],
    };
    in_folder(folder).into_iter().filter(move |(name, _)| !lacking.iter().any(|part| name.contains(part)))
}

/// Sets up what the examples take for granted.
pub fn prepare(lab: &Lab) {
    lab.log_in_as_root();
    let made = rcgen::generate_simple_self_signed(["pve3.example.com".to_owned()]).unwrap();
    lab.file("pve3.crt", made.cert.pem());
    lab.file("pve3.key", made.signing_key.serialize_pem());
}

#[test]
fn every_example_validates() {
    on_every_cli(|lab| {
        prepare(lab);
        let all = ["resources", "data-sources"].into_iter().flat_map(of_kind).map(|(_, hcl)| hcl);
        lab.file("main.tf", all.collect::<String>());
        lab.run(&["validate"]).expect(0);
        lab.file("main.tf", "");
        // An older CLI cannot parse the call of a provider's function.
        let folder = in_repository(if lab.cli.version >= (1, 8) { "examples" } else { "examples/resources" });
        lab.run(&["fmt", "-check", "-diff", "-recursive", folder.to_str().unwrap()]).expect(0);
        lab.write("");
    });
}

#[test]
fn every_example_applies_and_the_data_sources_see_it() {
    on_every_release(|lab| {
        prepare(lab);
        let resources = joined(lab, "resources");
        lab.apply(&resources);
        lab.api("POST", "/nodes/pve1/vzdump", serde_json::json!({"vmid": 100, "storage": "local"}));
        lab.apply(&(resources + &joined(lab, "data-sources")));
        let expected = expected_outputs(lab.release);
        let found = lab.state_file()["outputs"].as_object().unwrap().clone();
        let found: String = found.iter().map(|(name, output)| format!("{name} = {}\n", output["value"])).collect();
        expectorate::assert_contents(expected, &found);
        lab.run(&["state", "rm", "proxmox_ceph_fs.files"]).expect(0);
        lab.destroy();
    });
}

fn expected_outputs(release: Release) -> PathBuf {
    in_repository(&format!("tests/fixtures/example-outputs-{release}.txt"))
}

/// An example that is a whole project.
pub fn whole(lab: &Lab, name: &str) -> String {
    whole_from(lab, &in_repository("examples").join(name))
}

pub fn whole_from(lab: &Lab, folder: &Path) -> String {
    lab.file("versions.tf", "");
    let hcl = fs::read_to_string(folder.join("main.tf")).unwrap();
    if hcl.contains("provider \"proxmox\"") {
        lab.file("provider.tf", "");
    }
    lab.set_env("TF_VAR_ssh_port", Some(&lab.sim.ssh_port().to_string()));
    hcl
}

/// The import id of each type whose `id` is not one, with its attributes in braces.
const IMPORT_IDS: [(&str, &str); 25] = [
    ("_sdn_dns", "{id}"),
    ("_vnet_firewall_rules", "{vnet}"),
    ("_ceph_fs", "{node_name}/{name}"),
    ("_ceph_mds", "{node_name}/{name}"),
    ("_vm", "{node_name}/{id}"),
    ("_container", "{node_name}/{id}"),
    ("_file", "{node_name}/{id}"),
    ("_iso", "{node_name}/{id}"),
    ("_image", "{node_name}/{id}"),
    ("_disk", "{node_name}/{datastore_id}/{owner_vm_id}/{name}"),
    ("_acme_account", "{name}"),
    ("_acme_dns_plugin", "{plugin}"),
    ("_acme_certificate", "{node_name}"),
    ("_apt_repository", "{node},{file_path},{index}"),
    ("_apt_standard_repository", "{node},{handle}"),
    ("_sdn_subnet", "{vnet}/{id}"),
    ("_firewall_alias", "cluster/{name}"),
    ("_firewall_ipset", "cluster/{name}"),
    ("_firewall_options", "vm/{node_name}/{vm_id}"),
    ("_firewall_rules", "vm/{node_name}/{vm_id}"),
    ("_node_firewall", "{node_name}"),
    ("_cluster_firewall", "cluster"),
    ("_dns", "{node_name}"),
    ("_hosts", "{node_name}"),
    ("_time", "{node_name}"),
];

/// The instances that can be imported.
pub fn importable(lab: &Lab) -> Vec<(String, serde_json::Value)> {
    let mut instances = lab.instances();
    instances.retain(|(address, _)| {
        !["applier", "bootstrap", "environment_certificate", "guest_exec"].iter().any(|kind| address.contains(kind))
    });
    instances
}

fn import_id((address, instance): &(String, serde_json::Value)) -> String {
    let kind = address.split('.').next().unwrap();
    let form = IMPORT_IDS.iter().find(|(end, _)| kind.ends_with(end)).map_or("{id}", |(_, form)| form);
    let fill = |id: String, (name, value): (&String, &serde_json::Value)| {
        id.replace(&format!("{{{name}}}"), value.to_string().trim_matches('"'))
    };
    instance["attributes"].as_object().unwrap().iter().fold(form.to_owned(), fill)
}

pub fn import_block(instance: &(String, serde_json::Value)) -> String {
    format!("import {{\nto = {}\nid = {:?}\n}}\n", instance.0, import_id(instance))
}

/// Forgets and imports all that can be imported, and gives the addresses that then took an update.
fn reimport_all(lab: &Lab) -> Vec<String> {
    let instances = importable(lab);
    lab.file("imports.tf", instances.iter().map(import_block).collect::<String>());
    lab.run(
        &["state", "rm"].into_iter().chain(instances.iter().map(|(address, _)| address.as_str())).collect::<Vec<_>>(),
    )
    .expect(0);
    let run = lab.apply_again();
    lab.file("imports.tf", "");
    let changes = run.changes().into_iter().filter(|(_, action)| *action != "imported");
    changes.map(|(address, action)| format!("{address} {action}")).collect()
}

#[test]
fn the_examples_import_with_an_update_only_for_what_proxmox_cannot_tell() {
    scenario(|lab| {
        prepare(lab);
        lab.apply(&joined(lab, "resources"));
        // An applier's triggers see the settings that the import left out.
        let updated = [
            "proxmox_network_applier.after_changes",
            "proxmox_notification_gotify.phone",
            "proxmox_storage_cifs.office",
            "proxmox_storage_pbs.offsite",
        ];
        assert_eq!(reimport_all(lab), updated.map(|address| format!("{address} updated in-place")));
    });
}

#[test]
fn the_whole_projects_apply_import_and_destroy() {
    for (name, guests, updates) in [
        ("demo", 4, 0),
        ("cloud-init-iso", 1, 0),
        ("lasting-disk", 1, 0),
        ("placement", 7, 0),
        ("write-only-password", 1, 1),
    ] {
        scenario(|lab| {
            lab.set_env("TF_VAR_password", Some("secret"));
            lab.apply(&whole(lab, name));
            assert_eq!(lab.vmids().len(), guests);
            assert_eq!(reimport_all(lab).len(), updates, "{name}");
            lab.destroy();
            assert_eq!((lab.vmids(), lab.volumes("pve1")), (vec![], vec![]));
        });
    }
}
