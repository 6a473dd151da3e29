//! No more guests of a group are down than it allows, whatever goes wrong.

use serde_json::{Value, json};

use super::fleet::{FIRST, Fleet, TEMPLATES};
use crate::faults::{merged, mishaps};
use crate::harness::hcl::*;
use crate::harness::*;

const THREE: Fleet = Fleet { kind: VM, count: 3, limit: 1 };

fn restart_and_rebuild(lab: &Lab, fleet: Fleet) {
    fleet.create(lab);
    lab.script("default", json!({"address_after_ms": 50}));
    let lasting = fleet.lasting(lab);
    for (round, template) in TEMPLATES.into_iter().enumerate() {
        lab.clear_requests();
        lab.apply(&fleet.hcl(template, 2));
        assert_eq!(fleet.most_down(lab), fleet.limit);
        fleet.assert_settled_on(lab, template);
        assert!(fleet.vmids().into_iter().all(|vmid| lab.starts(vmid) == round + 2));
    }
    assert_eq!(fleet.lasting(lab), lasting);
}

#[test]
fn twenty_five_vms_are_restarted_and_rebuilt_in_turns() {
    on_recent_clis(|lab| {
        restart_and_rebuild(lab, Fleet { kind: VM, count: 25, limit: 1 + usize::from(lab.cli.is_tofu) })
    });
}

#[test]
fn twenty_five_containers_are_restarted_and_rebuilt_in_turns() {
    scenario(|lab| restart_and_rebuild(lab, Fleet { kind: CONTAINER, count: 25, limit: 1 }));
}

#[test]
fn a_guest_that_does_not_get_ready_stops_the_roll_in_this_apply_and_the_next() {
    scenario(|lab| {
        THREE.create(lab);
        let with_check = |program: &str| {
            THREE.hcl(TEMPLATES[0], 2).replace("[\"true\"]", &format!("[\"{program}\"]\nready_timeout = \"1s\""))
        };
        let restarted = || THREE.vmids().into_iter().filter(|vmid| lab.starts(*vmid) > 1).count();
        let run = lab.apply_fails(&with_check("false"));
        run.assert_says_each([
            "did not get ready",
            "`ready_command` ends with status 1",
            "has stopped here",
            "its change is still planned",
        ]);
        assert_eq!(restarted(), 1);

        lab.apply_fails(&with_check("false")).assert_says("has an unfinished turn");
        assert_eq!(restarted(), 1);

        lab.apply(&with_check("true"));
        THREE.assert_settled_on(lab, TEMPLATES[0]);
        THREE.vmids().into_iter().for_each(|vmid| lab.assert_config(vmid, json!({"cores": 2})));
    });
}

#[test]
fn a_guest_that_a_killed_run_left_off_is_made_ready_even_if_its_call_never_comes() {
    scenario(|lab| {
        THREE.create(lab);
        lab.kill_apply(&THREE.hcl(TEMPLATES[0], 2), json!({"path": "*/status/start"}));
        eventually(|| lab.api("GET", "/nodes/pve1/tasks", json!({"source": "active"})) == json!([]));
        let is_marked = |vmid: &u32| lab.guest(*vmid)["config"]["description"].to_string().contains("turn");
        let left = THREE.vmids().into_iter().find(is_marked).unwrap();
        drop(lab.try_api("POST", &format!("/nodes/pve1/qemu/{left}/status/stop"), json!({})));
        let other = format!("-target={VM}.all[{}]", (left - FIRST + 1) % 3);
        lab.run(&["apply", "-auto-approve", "-parallelism=1", &other]).expect(0);
        assert_eq!((THREE.most_down(lab), &lab.guest(left)["status"]), (1, &json!("running")));
        lab.apply_again();
        THREE.assert_settled_on(lab, TEMPLATES[0]);
    });
}

#[test]
fn time_in_the_queue_does_not_count_and_what_is_not_rolled_says_so() {
    scenario(|lab| {
        let fleet = Fleet { count: 6, ..THREE };
        fleet.create(lab);
        lab.script("default", json!({"shutdown_delay_ms": 700}));
        let hcl =
            fleet.hcl(TEMPLATES[0], 2).replace("count = 6", "count = 6\ntimeout_reboot = 3\ntimeout_start_vm = 3");
        assert!(!lab.apply(&hcl).says("powered off"));
        lab.plan_of(&hcl.replace("count = 6", "count = 4")).assert_says("in the group etcd is not rolled");
        lab.plan_of(&hcl.replace("rebuild = true", "").replace("= 900", "= 901"))
            .assert_says("is not rolled")
            .assert_says("must be replaced");
    });
}

/// A rule for each write of the first guest's turn.
fn writes_of_a_turn(lab: &Lab, fleet: Fleet) -> Vec<Value> {
    let writes = lab.writes();
    let rule = |index: usize| {
        let method = &writes[index].method;
        json!({"method": method, "skip": writes[..index].iter().filter(|write| write.method == *method).count()})
    };
    (0..writes.len() / fleet.count as usize).map(rule).collect()
}

/// Applies with the trouble at one request: a fault, `"Ctrl-C"` or `"kill"`.
fn apply_with(lab: &Lab, hcl: &str, write: &Value, trouble: &Value) -> String {
    let hold = json!({"effect": "hold", "after": true});
    let rule = lab.fault(merged(write.clone(), if trouble.is_object() { trouble } else { &hold }));
    lab.write(hcl);
    let mut running = lab.start(&["apply", "-auto-approve"]);
    if let Some(signal) = trouble.as_str() {
        eventually(|| running.has_ended() || lab.control("GET", &rule, Value::Null)["fired"] == 1);
        if signal == "kill" {
            running.kill()
        } else {
            running.interrupt()
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
        lab.control("DELETE", "faults", Value::Null);
    }
    let run = running.wait();
    lab.control("DELETE", "faults", Value::Null);
    run.text
}

/// Each write meets `FERROX_TROUBLES` of the eleven kinds of trouble.
fn sweep(kind: &'static str, rebuilds: bool) {
    scenario(|lab| {
        let fleet = Fleet { kind, count: 2, limit: 1 };
        fleet.create(lab);
        let lasting = fleet.lasting(lab);
        let stage =
            |round: usize| if rebuilds { (TEMPLATES[round % 2], 2) } else { (TEMPLATES[0], 2 + round as u32 % 2) };
        lab.apply(&fleet.hcl(stage(1).0, stage(1).1));
        let troubles = [mishaps(), vec![json!("Ctrl-C"), json!("kill")]].concat();
        let (writes, each) = (writes_of_a_turn(lab, fleet), scale("FERROX_TROUBLES", 1) as usize);
        let cases = writes
            .iter()
            .enumerate()
            .flat_map(|(position, write)| (0..each).map(move |turn| (write, 10 * (position + 1) + turn)));
        for (round, (write, pick)) in cases.enumerate() {
            let ((template, generation), trouble) = (stage(round), &troubles[pick % troubles.len()]);
            let hcl = fleet.hcl(template, generation);
            println!("{trouble} at {write}");
            lab.clear_requests();
            let first = apply_with(lab, &hcl, write, trouble);
            assert!(fleet.vmids().into_iter().any(|vmid| lab.guest(vmid)["status"] == "running"), "{first}");
            let second = lab.run(&["apply", "-auto-approve"]);
            let story = format!("{first}\n{}\n{:#?}", second.text, lab.write_lines());
            assert_eq!((second.code, fleet.most_down(lab), &fleet.lasting(lab)), (0, 1, &lasting), "{story}");
            fleet.assert_settled_on(lab, template);
            fleet
                .vmids()
                .into_iter()
                .for_each(|vmid| lab.assert_config(vmid, json!({fleet.pick("cores", "tty"): generation})));
        }
    });
}

#[test]
fn trouble_at_each_write_of_a_vms_restart() {
    sweep(VM, false);
}

#[test]
fn trouble_at_each_write_of_a_vms_rebuild() {
    sweep(VM, true);
}

#[test]
fn trouble_at_each_write_of_a_containers_restart() {
    sweep(CONTAINER, false);
}

#[test]
fn trouble_at_each_write_of_a_containers_rebuild() {
    sweep(CONTAINER, true);
}
