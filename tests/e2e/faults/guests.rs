//! Each fault at each request of each operation on a guest.
//!
//! One apply handles many guests, and each meets its fault at another request. A rule finds a guest's requests by the
//! vmid in their path, which is also the start of its template's vmid.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;
use std::time::Duration;

use serde_json::Value;

use super::{cause, merged, mishaps, outages};

const FIRST: u32 = 700_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Create,
    Clone,
    Update,
    Migrate,
    Destroy,
}

#[derive(Clone, Copy, Debug)]
struct Sweep {
    kind: &'static str,
    operation: Operation,
}

impl Sweep {
    fn api_name(self) -> &'static str {
        if self.kind == VM { "qemu" } else { "lxc" }
    }

    fn hcl(self, count: u32, is_after: bool) -> String {
        let is = |operation| is_after && self.operation == operation;
        let exists = if is_after {
            self.operation != Operation::Destroy
        } else {
            ![Operation::Create, Operation::Clone].contains(&self.operation)
        };
        let (node, size) =
            (if is(Operation::Migrate) { "pve3" } else { "pve2" }, if is(Operation::Update) { 9 } else { 8 });
        let own = match self.kind {
            VM => format!(
                "disk {{ interface = \"scsi0\"; datastore_id = \"local\"; size = {size} }}; timeout_migrate = 4; timeout_start_vm = 4; timeout_reboot = 4; timeout_shutdown_vm = 4; timeout_stop_vm = 4; timeout_move_disk = 4"
            ),
            _ => format!("disk {{ size = {size} }}; timeout_update = 4; timeout_delete = 4; unprivileged = true"),
        };
        let source = match (self.operation, self.kind) {
            (Operation::Clone, _) => format!("clone {{ vm_id = ({FIRST} + count.index) * 10 }}"),
            (_, CONTAINER) => format!("operating_system {{ template_file_id = \"{ARCHIVE}\" }}"),
            _ => String::new(),
        };
        let count = if exists { count } else { 0 };
        let common = format!(
            "count = {count}; vm_id = {FIRST} + count.index; node_name = \"{node}\"; migrate = true; cpu {{ cores = {size} }}"
        );
        resource(self.kind, "all", &format!("{common}; timeout_create = 4; timeout_clone = 4; {own}; {source}"))
    }

    /// Sets up `count` guests or templates, and saves the plan of the operation.
    fn prepare(self, lab: &Lab, count: u32) {
        lab.log_in_as_root();
        lab.add_images();
        lab.provider("max_requests_per_node = 1000");
        if self.operation == Operation::Clone {
            for vmid in (FIRST..FIRST + count).map(|vmid| vmid * 10) {
                let config = match self.kind {
                    VM => json!({"vmid": vmid, "scsi0": "local:4"}),
                    _ => json!({"vmid": vmid, "rootfs": "local:4", "ostemplate": ARCHIVE, "unprivileged": 1}),
                };
                lab.api("POST", &format!("/nodes/pve2/{}", self.api_name()), config);
                lab.api("POST", &format!("/nodes/pve2/{}/{vmid}/template", self.api_name()), json!({}));
            }
        } else if self.operation != Operation::Create {
            // A destroy takes its timeouts from the state, and waits them out for a node that is down.
            let patience = if self.operation == Operation::Destroy { 60 } else { 600 };
            lab.write(&self.hcl(count, false).replace(" = 4\n", &format!(" = {patience}\n")));
            lab.run(&["apply", "-auto-approve"]).expect(0);
        }
        lab.write(&self.hcl(count, true));
        lab.run(&["plan", "-out=saved"]).expect(0);
        lab.clear_requests();
    }

    /// How many requests the operation makes when nothing goes wrong.
    fn length(self) -> u32 {
        let mut length = 0;
        scenario(|lab| {
            self.prepare(lab, 1);
            lab.run(&["apply", "saved"]).expect(0);
            length = lab.sim.requests().iter().filter(|request| request.path.contains(&FIRST.to_string())).count();
        });
        u32::try_from(length).unwrap() + u32::from(self.operation == Operation::Create)
    }

    /// Matches request number `position` of a guest.
    fn aim(self, vmid: u32, position: u32) -> Value {
        match (self.operation, position) {
            (Operation::Create, 0) => json!({"method": "POST", "params": {"vmid": vmid.to_string()}}),
            _ => {
                json!({"path": format!("*{vmid}*"), "skip": position - u32::from(self.operation == Operation::Create)})
            }
        }
    }

    fn assert_recovers(self, lab: &Lab, count: u32, faulted: &Run) {
        lab.control("DELETE", "faults", Value::Null);
        assert!(faulted.code == 0 || !faulted.errors().is_empty(), "{}", faulted.text);
        let ours = || lab.vmids().into_iter().filter(|vmid| *vmid < FIRST * 10).collect::<Vec<_>>();
        let instances = lab.instances();
        for vmid in ours() {
            let is_known =
                instances.iter().any(|(_, instance)| instance["attributes"]["id"].as_str() == Some(&vmid.to_string()));
            assert!(is_known, "{self:?}: {vmid} exists and is not in the state:\n{}", faulted.text);
        }
        lab.apply(&self.hcl(count, true).replace(" = 4\n", " = 600\n"));
        let expected: Vec<_> = (FIRST..FIRST + count).filter(|_| self.operation != Operation::Destroy).collect();
        assert_eq!(ours(), expected, "{self:?}");
        let (size, node) = (
            if self.operation == Operation::Update { 9 } else { 8 },
            if self.operation == Operation::Migrate { "pve3" } else { "pve2" },
        );
        for vmid in expected {
            let disk = if self.kind == VM { "scsi0" } else { "rootfs" };
            lab.assert_config(vmid, json!({"cores": size, "description": null, "lock": null}));
            let guest = lab.guest(vmid);
            assert_eq!(guest["volumes"][disk]["size"].as_u64().unwrap() >> 30, size);
            assert_eq!(
                [&guest["status"], &guest["node"], &guest["pending"]],
                [&json!("running"), &json!(node), &json!({})],
                "{self:?} {vmid}"
            );
        }
        let disks = ["pve2", "pve3"]
            .iter()
            .flat_map(|node| lab.volumes(node))
            .filter(|volume| volume.contains("-disk-"))
            .count();
        assert_eq!(disks, lab.vmids().len(), "{self:?} left orphans");
    }

    fn with_each_mishap(self, length: u32) {
        scenario(|lab| {
            let cases: Vec<_> = mishaps()
                .into_iter()
                .flat_map(|mishap| (0..length).map(move |position| (mishap.clone(), position)))
                .collect();
            let count = u32::try_from(cases.len()).unwrap();
            self.prepare(lab, count);
            for (vmid, (mishap, position)) in (FIRST..).zip(cases) {
                lab.fault(merged(self.aim(vmid, position), &mishap));
            }
            let run = lab.run(&["apply", "-parallelism=20", "saved"]);
            self.report(lab, "mishaps");
            self.assert_recovers(lab, count, &run);
        });
    }

    /// Holds each guest at another request, and strikes them all at once. Without an outage, that is Ctrl-C.
    fn with_outage(self, length: u32, outage: Option<&[Value; 2]>) {
        scenario(|lab| {
            self.prepare(lab, length);
            for position in 0..length {
                lab.fault(merged(self.aim(FIRST + position, position), &json!({"effect": "hold"})));
            }
            let running = lab.start(&["apply", "-parallelism=50", "saved"]);
            let mut seen = 0;
            eventually(|| {
                std::thread::sleep(Duration::from_millis(300));
                let now = fired(lab);
                now > 0 && std::mem::replace(&mut seen, now) == now
            });
            match outage {
                Some([strike, _]) => cause(lab, strike),
                None => running.interrupt(),
            }
            self.report(lab, "outage");
            lab.control("DELETE", "faults", Value::Null);
            let run = running.wait();
            outage.inspect(|[_, mend]| cause(lab, mend));
            self.assert_recovers(lab, length, &run);
        });
    }

    fn report(self, lab: &Lab, what: &str) {
        assert!(fired(lab) > 0);
        println!("{self:?}, {what}: {} faults struck", fired(lab));
    }
}

fn fired(lab: &Lab) -> usize {
    lab.control("GET", "faults", Value::Null).as_array().unwrap().iter().filter(|rule| rule["fired"] != 0).count()
}

/// The outages take long, because the provider waits for them to end. `FERROX_OUTAGES=4` has them all.
fn sweep(kind: &'static str, operation: Operation) {
    let sweep = Sweep { kind, operation };
    let length = sweep.length();
    sweep.with_each_mishap(length);
    sweep.with_outage(length, None);
    for outage in outages().iter().take(scale("FERROX_OUTAGES", 1) as usize) {
        sweep.with_outage(length, Some(outage));
    }
}

#[test]
fn create_of_a_vm() {
    sweep(VM, Operation::Create);
}

#[test]
fn clone_of_a_vm() {
    sweep(VM, Operation::Clone);
}

#[test]
fn update_of_a_vm() {
    sweep(VM, Operation::Update);
}

#[test]
fn migrate_of_a_vm() {
    sweep(VM, Operation::Migrate);
}

#[test]
fn destroy_of_a_vm() {
    sweep(VM, Operation::Destroy);
}

#[test]
fn create_of_a_container() {
    sweep(CONTAINER, Operation::Create);
}

#[test]
fn clone_of_a_container() {
    sweep(CONTAINER, Operation::Clone);
}

#[test]
fn update_of_a_container() {
    sweep(CONTAINER, Operation::Update);
}

#[test]
fn migrate_of_a_container() {
    sweep(CONTAINER, Operation::Migrate);
}

#[test]
fn destroy_of_a_container() {
    sweep(CONTAINER, Operation::Destroy);
}
