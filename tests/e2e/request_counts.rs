//! How many requests each operation makes. Polls of a task depend on time, and count as one.

use std::collections::BTreeSet;

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

/// A task's status and its log count as the same.
fn task_or_path(path: &str) -> String {
    path.trim_end_matches("/status").trim_end_matches("/log").to_owned()
}

/// Reads and writes.
fn counts(lab: &Lab, arguments: &[&str]) -> [usize; 2] {
    lab.clear_requests();
    lab.run(arguments).expect(0);
    let mut tasks = BTreeSet::new();
    let mut requests = lab.requests();
    requests.retain(|request| !request.path.contains("/tasks/") || tasks.insert(task_or_path(&request.path)));
    [requests.len() - lab.writes().len(), lab.writes().len()]
}

#[test]
fn a_plan_reads_twice_for_each_vm_and_a_tag_is_one_write() {
    scenario(|lab| {
        let hcl = |tag: &str| {
            let body =
                "node_name = \"pve${count.index % 3 + 1}\"; count = 30; agent { enabled = true }; network_device { }";
            resource(VM, "all", &format!("{body}; disk {{ interface = \"scsi0\" }}; tags = [\"{tag}\"]"))
        };
        lab.apply(&hcl("a"));
        assert_eq!(counts(lab, &["plan"]), [2 * 30 + 3 + 3, 0]);
        assert_eq!(counts(lab, &["plan", "-refresh=false"]), [0, 0]);
        lab.write(&hcl("b"));
        assert_eq!(counts(lab, &["apply", "-auto-approve", "-refresh=false"]), [3 * 30 + 4, 30]);
    });
}

#[test]
fn the_life_of_stopped_vms_takes_the_same_requests_for_each() {
    // A folder with many disks is asked about each VM's, and other storages are listed once.
    for (count, storage, to_destroy) in [(15, "local-lvm", 5), (40, "local-lvm", 5), (40, "local", 6)] {
        scenario(|lab| {
            let disk = disk("scsi0", &format!("datastore_id = \"{storage}\""));
            let body = format!("count = {count}; vm_id = 100 + count.index; started = false; {disk}");
            let hcl = |tag: &str| on_node(VM, "all", &format!("{body}tags = [\"{tag}\"]"));
            lab.write(&hcl("a"));
            let (create, plan) = (counts(lab, &["apply", "-auto-approve"]), counts(lab, &["plan"]));
            lab.write(&hcl("b"));
            let retag = counts(lab, &["apply", "-auto-approve"]);
            // What a run asks only once is fewer requests than there are VMs.
            let for_each = [create, plan, retag].map(|[reads, writes]| (reads + writes) / count);
            assert_eq!(for_each, [5, 1, 4], "{create:?} {plan:?} {retag:?}");
            lab.clear_requests();
            lab.run(&["destroy", "-auto-approve"]).expect(0);
            // On a slow machine, the look at other guests grows old and is taken again.
            let mut requests = lab.requests();
            let mut seen = BTreeSet::new();
            requests.retain(|request| {
                let is_repeatable = request.path.ends_with("/pending") || request.path.contains("/tasks/");
                let is_own = request.path.contains("/qemu/") || request.params.contains_key("vmid");
                if is_repeatable { seen.insert(task_or_path(&request.path)) } else { is_own }
            });
            assert_eq!(requests.len().div_ceil(count), to_destroy, "{}", requests.len());
            lab.write("");
        });
    }
}

#[test]
fn rules_that_agree_take_one_write_each() {
    scenario(|lab| {
        let rule = "dynamic \"rule\" { for_each = range(50); content { type = \"in\"; action = \"ACCEPT\"; proto = \"tcp\"; dport = 1 + rule.value } }";
        let body = format!("name = \"web\"; {rule}; rule {{ type = \"in\"; action = \"DROP\" }}");
        lab.write(&resource("proxmox_virtual_environment_cluster_firewall_security_group", "a", &body));
        assert_eq!(counts(lab, &["apply", "-auto-approve"]), [4, 1 + 50 + 2]);
        assert_eq!(counts(lab, &["plan"]), [2, 0]);
    });
}

#[test]
fn a_linked_clone_with_cloud_init() {
    scenario(|lab| {
        lab.make_template(
            9000,
            json!({"scsi0": "local-lvm:8", "ide2": "local-lvm:cloudinit", "net0": "virtio,bridge=vmbr0"}),
        );
        lab.write(&vm(
            100,
            "clone { vm_id = 9000; full = false }; initialization { user_account { username = \"a\" } }",
        ));
        lab.run(&["plan", "-out=saved"]).expect(0);
        assert_eq!(counts(lab, &["apply", "saved"]), [9, 4]);
        assert_eq!(counts(lab, &["destroy", "-auto-approve", "-refresh=false"]), [14, 2]);
        lab.write("");
    });
}

#[test]
fn a_snippet() {
    scenario(|lab| {
        lab.write(&snippet("a", "\"a\""));
        assert_eq!(counts(lab, &["apply", "-auto-approve"]), [5, 0]);
        assert_eq!(counts(lab, &["plan"]), [2, 0]);
    });
}
