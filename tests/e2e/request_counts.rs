//! How many requests each operation makes. Polls of a task depend on time, and count as one.

use std::collections::BTreeSet;

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

/// Reads and writes.
fn counts(lab: &Lab, arguments: &[&str]) -> [usize; 2] {
    lab.clear_requests();
    lab.run(arguments).expect(0);
    let mut tasks = BTreeSet::new();
    let mut requests = lab.requests();
    requests.retain(|request| !request.path.contains("/tasks/") || tasks.insert(request.path.clone()));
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
    for count in [10, 30] {
        scenario(|lab| {
            let body = format!(
                "count = {count}; vm_id = 100 + count.index; started = false; disk {{ interface = \"scsi0\" }}"
            );
            let hcl = |tag: &str| on_node(VM, "all", &format!("{body}; tags = [\"{tag}\"]"));
            lab.write(&hcl("a"));
            let (create, plan) = (counts(lab, &["apply", "-auto-approve"]), counts(lab, &["plan"]));
            lab.write(&hcl("b"));
            let (retag, destroy) =
                (counts(lab, &["apply", "-auto-approve"]), counts(lab, &["destroy", "-auto-approve"]));
            // What a run asks only once is fewer than ten requests.
            let for_each = [create, plan, retag, destroy].map(|[reads, writes]| (reads + writes) / count);
            assert_eq!(for_each[..3], [5, 1, 4], "{create:?} {plan:?} {retag:?}");
            assert!(destroy[0] + destroy[1] <= 8 * count + 2 * count.div_ceil(5) + 15, "{destroy:?}");
            lab.write("");
        });
    }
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
        assert_eq!(counts(lab, &["destroy", "-auto-approve", "-refresh=false"]), [16, 2]);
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
