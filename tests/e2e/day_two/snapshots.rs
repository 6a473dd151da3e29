//! Snapshots as resources, and those before an update.

use serde_json::{Value, json};

use crate::harness::hcl::*;
use crate::harness::*;

/// Raw files take no snapshot.
pub fn capable_disk(lab: &Lab) -> String {
    let holds_files = lab.get("/storage/$STORAGE")["path"].is_string();
    disk("scsi0", if holds_files { "size = 1; file_format = \"qcow2\"" } else { "size = 1" })
}

fn names(lab: &Lab, guest: &str) -> Vec<String> {
    let listed: Vec<Value> = serde_json::from_value(lab.get(&format!("/nodes/$NODE/{guest}/snapshot"))).unwrap();
    let mut names = Vec::from_iter(
        listed.iter().map(|row| row["name"].as_str().unwrap().to_owned()).filter(|name| name != "current"),
    );
    names.sort();
    names
}

#[test]
fn a_snapshot_is_taken_described_imported_listed_and_deleted() {
    anywhere_on_every_release(&[], |lab, [id]| {
        let (guest, path) =
            (vm(id, &format!("{}started = false", capable_disk(lab))), format!("/nodes/$NODE/qemu/{id}/snapshot/one"));
        let snapshot = |name: &str, body: &str| {
            resource("proxmox_snapshot", name, &format!("vm_id = {VM}.v{id}.vm_id; name = \"{name}\"; {body}"))
        };
        let both = |body: &str| guest.clone() + &snapshot("one", body) + &snapshot("two", "");
        lab.apply(&both("description = \"Größe: 100%\\nb\""));
        let run = lab.apply(&both("description = \"New\""));
        assert_eq!(run.changes(), [("proxmox_snapshot.one", "updated in-place")]);
        assert_eq!(lab.get(&format!("{path}/config"))["description"].as_str().unwrap().trim(), "New");
        lab.reimport("proxmox_snapshot.one", &format!("{id}/one"));

        lab.api("DELETE", &path, json!({}));
        lab.apply(&both("")).assert_says("proxmox_snapshot.one will be created");
        lab.apply(&(both("") + &spread(&format!("data \"proxmox_snapshots\" \"a\" {{ vm_id = {id} }}"))));
        assert_eq!(lab.state("data.proxmox_snapshots.a")["snapshots"].as_array().unwrap().len(), 2);
        lab.apply(&(guest.clone() + &snapshot("two", "")));
        assert_eq!(names(lab, &format!("qemu/{id}")), ["two"]);
    });
}

#[test]
fn only_a_running_vm_has_memory_to_save_and_a_name_is_never_adopted() {
    scenario(|lab| {
        lab.add_images();
        let guests = vm(100, &capable_disk(lab)) + &container(101, "disk { datastore_id = \"local-zfs\" }");
        let with = |vmid: u32, body: &str| {
            guests.clone() + &resource("proxmox_snapshot", "a", &format!("vm_id = {vmid}; name = \"one\"; {body}"))
        };
        lab.apply(&guests);
        lab.apply_fails(&with(101, "include_memory = true")).assert_says("Only a running VM");
        lab.apply_fails(&with(102, "")).assert_says("There is no guest 102");
        lab.apply(&with(101, ""));
        lab.apply(&with(100, "include_memory = true"));
        assert_eq!(
            (lab.state("proxmox_snapshot.a")["has_memory"].clone(), names(lab, "lxc/101").len()),
            (json!(true), 0)
        );
        lab.reimport("proxmox_snapshot.a", "100/one");
        lab.run(&["state", "rm", "proxmox_snapshot.a"]).expect(0);
        lab.apply_fails(&with(100, "")).assert_says("import it with the id \"100/one\"");
        lab.write(&guests);
    });
}

#[test]
fn an_update_of_hardware_takes_a_snapshot_and_keeps_three_of_its_own() {
    anywhere(&[], |lab, [id]| {
        let (system, guest) = (capable_disk(lab), format!("qemu/{id}"));
        let hcl = |cores: u32, more: &str| {
            vm(
                id,
                &format!("{system}started = false; snapshot_before_update = true; cpu {{ cores = {cores} }}; {more}"),
            )
        };
        lab.apply(&hcl(1, ""));
        lab.api("POST", &format!("/nodes/$NODE/{guest}/snapshot"), json!({"snapname": "ferrox-1"}));
        lab.apply(&hcl(1, "tags = [\"a\"]"));
        assert_eq!(names(lab, &guest), ["ferrox-1"]);
        (2..=5).for_each(|cores| drop(lab.apply(&hcl(cores, ""))));
        let cores = |name: &String| {
            lab.get(&format!("/nodes/$NODE/{guest}/snapshot/{name}/config"))["cores"].to_string().replace('"', "")
        };
        assert_eq!(Vec::from_iter(names(lab, &guest).iter().map(cores)), ["1", "2", "3", "4"]);

        lab.api("POST", &format!("/nodes/$NODE/{guest}/snapshot/{}/rollback", names(lab, &guest)[3]), json!({}));
        lab.write(&hcl(4, ""));
        lab.assert_empty_plan();
    });
}

#[test]
fn a_failed_update_names_its_snapshot_and_a_raw_file_is_refused_at_plan() {
    scenario(|lab| {
        lab.add_images();
        let hcl = |storage: &str, memory: u32| {
            container(
                100,
                &format!(
                    "snapshot_before_update = true; disk {{ datastore_id = \"{storage}\" }}; memory {{ dedicated = {memory} }}"
                ),
            )
        };
        lab.apply(&hcl("local-zfs", 512));
        lab.fault(json!({"method": "PUT", "path": "*/config", "effect": "error", "message": "no"}));
        let run = lab.apply_fails(&hcl("local-zfs", 600));
        run.assert_says(&format!("pct rollback 100 {}", names(lab, "lxc/100")[0]));
        lab.destroy();

        lab.apply(&hcl("local", 512)).assert_says("cannot take a snapshot");
        lab.plan_fails(&hcl("local", 600)).assert_says("The storage of container 100 cannot take a snapshot");
    });
}
