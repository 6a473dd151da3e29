//! A saved plan that meets a changed cluster disturbs no more than it showed.

use serde_json::json;

use super::*;

#[test]
fn a_saved_plan_detaches_only_the_volume_that_it_showed() {
    anywhere(&[], |lab, [id, other]| {
        lab.make_vm(other, json!({"scsi0": "$STORAGE:1"}));
        lab.apply(&vm(id, &(disks(&["scsi0", "scsi1"]) + OFF)));
        lab.save_plan(&vm(id, &(disks(&["scsi0"]) + OFF)));
        lab.edit_vm(id, json!({"scsi1": volid(lab, other, "scsi0")}));
        lab.clear_requests();
        lab.apply_saved().expect(1).assert_says(&format!("VM {id} has changed since the plan"));
        lab.assert_no_writes();
        lab.destroy();
    });
}

#[test]
fn a_saved_plan_for_a_stopped_guest_restarts_no_running_one() {
    scenario(|lab| {
        lab.apply(&vm(100, "started = false; cpu { cores = 1 }"));
        lab.save_plan(&vm(100, "started = false; cpu { cores = 2 }")).assert_silent_on("restart");
        lab.api("POST", "/nodes/pve1/qemu/100/status/start", json!({}));
        lab.apply_saved();
        let guest = lab.guest(100);
        assert_eq!(json!([guest["starts"], guest["shutdowns"], guest["status"]]), json!([1, 0, "running"]));
        lab.apply_again();
    });
}

#[test]
fn a_saved_destroy_takes_no_disk_that_was_added_since() {
    anywhere(&[], |lab, [id]| {
        lab.apply(&vm(id, &(disks(&["scsi0"]) + OFF)));
        lab.save_plan("");
        lab.edit_vm(id, json!({"scsi1": "$STORAGE:1"}));
        lab.apply_saved().expect(1).assert_says("which the plan did not show");
        lab.edit_vm(id, json!({"delete": "scsi1"}));
        lab.edit_vm(id, json!({"scsi2": "$STORAGE:1"}));
        lab.edit_vm(id, json!({"delete": "scsi2"}));
        lab.run(&["apply", "-auto-approve", "-refresh=false"]).expect(1).assert_says("It has the unused disk");
        assert_eq!(lab.disks("$NODE").len(), 3);
        lab.apply_again().assert_says(&format!("VM {id} has unused disks"));
    });
}

#[test]
fn a_guest_that_was_started_since_the_plan_of_its_destroy_is_shut_down_first() {
    scenario(|lab| {
        lab.add_images();
        lab.apply(&(vm(100, &(disks(&["scsi0"]) + OFF)) + &container(101, &format!("{ROOT_DISK}{OFF}"))));
        lab.save_plan("");
        for guest in ["qemu/100", "lxc/101"] {
            lab.api("POST", &format!("/nodes/pve1/{guest}/status/start"), json!({}));
        }
        lab.apply_saved().expect(0);
        assert_eq!((lab.count("POST", "/status/shutdown"), lab.vmids(), lab.disks("pve1")), (2, vec![], vec![]));
    });
}

#[test]
fn a_saved_plan_takes_no_rule_from_a_list_that_it_did_not_show() {
    anywhere(&[], |lab, [id]| {
        lab.make_vm(id, json!({}));
        let (owner, guest) = (format!("vm_id = {id}"), format!("qemu/{id}"));
        for (planned, port) in [(rules("a", &owner, &[1]), 3), (String::new(), 4)] {
            lab.apply(&rules("a", &owner, &[1, 2]));
            lab.save_plan(&planned);
            let rule = json!({"type": "in", "action": "DROP", "proto": "tcp", "dport": port.to_string()});
            lab.api("POST", &format!("/nodes/$NODE/{guest}/firewall/rules"), rule);
            lab.apply_saved().expect(1).assert_says("has changed since the plan");
            assert_eq!(ports(lab, &guest), [port, 1, 2]);
        }
        lab.apply_again();
    });
}

#[test]
fn a_rule_that_someone_adds_in_the_middle_of_a_write_is_left_as_it_is() {
    let list = |actions: &str| {
        let rule = |(port, action)| {
            format!("rule {{ type = \"in\"; action = \"{action}\"; proto = \"tcp\"; dport = \"{port}\" }}; ")
        };
        on_node(RULES, "a", &((1..).zip(actions.split_whitespace()).map(rule).collect::<String>() + "vm_id = 100"))
    };
    let path = "/nodes/pve1/qemu/100/firewall/rules";
    let cases = [
        ("", "ACCEPT ACCEPT DROP", "POST", 1),
        ("", "ACCEPT ACCEPT", "POST", 1),
        ("", "ACCEPT DROP", "PUT", 0),
        ("ACCEPT DROP", "ACCEPT DROP ACCEPT", "POST", 0),
        ("ACCEPT DROP", "ACCEPT DROP ACCEPT", "PUT", 1),
    ];
    for (before, after, method, skip) in cases {
        scenario(|lab| {
            lab.make_vm(100, json!({}));
            lab.apply(&if before.is_empty() { String::new() } else { list(before) });
            let foreign = json!({"type": "in", "action": "ACCEPT", "proto": "tcp", "dport": "99", "enable": 0});
            let call = json!({"method": "POST", "path": path, "params": foreign});
            lab.fault(json!({"method": method, "path": "*/rules*", "skip": skip, "effect": "call", "call": call}));
            lab.apply_fails(&list(after)).assert_says("Someone else is changing these rules");
            let found = lab.get(path).as_array().unwrap().clone();
            let in_force = found.iter().filter(|rule| rule["enable"] == 1).map(|rule| rule["dport"].as_str());
            assert!(in_force.is_sorted(), "{found:?}");
            assert!(found.iter().any(|rule| rule["dport"] == "99" && rule["enable"] == 0), "{found:?}");
            lab.apply_again();
        });
    }
}

#[test]
fn a_saved_plan_takes_no_tag_that_it_did_not_show() {
    anywhere(&[], |lab, [id]| {
        lab.apply(&vm(id, "started = false; tags = [\"a\"]"));
        lab.save_plan(&vm(id, "started = false; tags = [\"b\"]"));
        lab.edit_vm(id, json!({"tags": "a;theirs"}));
        lab.apply_saved().expect(1).assert_says("has changed since the plan");
        lab.assert_config(id, json!({"tags": "a;theirs"}));
        lab.apply_again();
    });
}

/// Of each resource in the saved plan of `hcl` that has one, by its name. Null is unknown.
fn impacts(lab: &Lab, hcl: &str) -> Value {
    lab.save_plan(hcl);
    let changes = lab.saved_changes().into_iter().filter(|change| change["type"] != "terraform_data");
    let impact = |change: Value| {
        (change["name"].as_str().unwrap().to_owned(), change["change"]["after"]["apply_impact"].clone())
    };
    Value::Object(changes.map(impact).collect())
}

#[test]
fn a_saved_plan_says_what_its_apply_will_disturb() {
    on_every_cli(|lab| {
        lab.add_images();
        let (two, moved) = (disks(&["scsi0", "scsi1"]), disk("scsi1", "size = 1; datastore_id = \"local-lvm\""));
        let edits = [
            format!("{two}description = \"a\""),
            format!("{two}memory {{ dedicated = 2048 }}"),
            format!("node_name = \"pve2\"; {two}"),
            disks(&["scsi0"]),
            disks(&["scsi0"]) + &moved,
            format!("{two}cpu {{ cores = terraform_data.cores.output }}"),
        ];
        let hcl = |bodies: Vec<&String>, node: &str| {
            let vms = (100..).zip(bodies).map(|(vmid, body)| vm(vmid, &format!("{body}; migrate = true")));
            vms.collect::<String>() + &container(200, &format!("node_name = \"{node}\"; migrate = true"))
        };
        lab.apply(&hcl(vec![&two; 6], "pve1"));
        let edited = hcl(edits.iter().collect(), "pve2") + &resource("terraform_data", "cores", "input = 2");
        let expected = json!({
            "v100": [], "v101": ["restart"], "v102": ["migrate"], "v103": ["detach"], "v104": ["move"], "v105": null,
            "c200": ["restart", "migrate"],
        });
        assert_eq!(impacts(lab, &edited), expected);
        lab.apply_saved().expect(0);
        assert_eq!([100, 101, 102, 103, 104, 105].map(|vmid| lab.guest(vmid)["starts"].clone()), [1, 2, 1, 1, 1, 2]);
        lab.assert_empty_plan();
        assert_eq!(impacts(lab, &edited.replace("2048", "1024"))["v101"], json!(["restart"]));
        lab.write(&edited);
    });
}

#[test]
fn the_boot_disk_stays_while_the_boot_order_names_it() {
    anywhere(&[], |lab, [id]| {
        let hcl = |slots: &[&str]| vm(id, &(disks(slots) + "started = false; boot_order = [\"scsi0\"]"));
        lab.apply(&hcl(&["scsi0", "scsi1"]));
        lab.plan_fails(&hcl(&["scsi1"])).assert_says("Take scsi0 out of `boot_order`");
    });
}

#[test]
fn no_power_is_cut_against_reboot_after_update() {
    anywhere(&[], |lab, [id]| {
        let hcl = |more: &str| vm(id, &(disks(&["scsi0"]) + "reboot_after_update = false; " + more));
        lab.apply(&hcl(""));
        lab.plan_fails(&hcl("template = true")).assert_says("must be off for this change");
        lab.apply(&hcl("tpm_state { datastore_id = \"$STORAGE\" }")).assert_says("needs a restart");
        assert_eq!((lab.starts(id), &lab.guest(id)["status"]), (1, &json!("running")));
    });
}

#[test]
fn what_protection_forbids_is_refused_at_plan() {
    anywhere(&[Need::OtherStorage, Need::Containers], |lab, [id, ct]| {
        let hcl = |is_protected: bool, storage: &str, mounted: &str| {
            let protection = format!("{OFF}protection = {is_protected}; ");
            vm(id, &format!("{protection}initialization {{ datastore_id = \"{storage}\" }}"))
                + &container(ct, &format!("{protection}{ROOT_DISK}{mounted}"))
                + &rules("a", &format!("vm_id = {VM}.v{id}.vm_id"), &[22])
        };
        let data = mount("/a", "$STORAGE");
        lab.apply(&hcl(true, "$STORAGE", &data));
        lab.clear_requests();
        lab.plan_fails(&hcl(true, "$OTHER_STORAGE", &data)).assert_says("Set `protection = false` for this apply");
        lab.plan_fails(&hcl(true, "$STORAGE", &data.replace("/a", "/b").replace("1G", "2G")))
            .assert_says("is protected");
        lab.run(&["destroy", "-auto-approve"]).expect(1).assert_says("is protected from being destroyed");
        lab.run(&["apply", "-auto-approve", &format!("-replace={VM}.v{id}")]).expect(1).assert_says("is protected");
        lab.assert_no_writes();
        lab.apply(&hcl(false, "$OTHER_STORAGE", &data));
    });
}

#[test]
fn deleting_ten_times_the_rules_takes_about_ten_times_the_bytes() {
    scenario(|lab| {
        let [few, many] = [10, 100].map(|count| {
            lab.apply(&rules("a", "", &Vec::from_iter(1..=count)));
            lab.clear_requests();
            lab.destroy();
            lab.requests().iter().map(|request| request.reply_bytes).sum::<u64>()
        });
        assert!(many < 12 * few, "{few} and {many}");
    });
}

#[test]
fn no_guest_is_shut_down_for_what_its_snapshot_forbids() {
    scenario(|lab| {
        lab.add_images();
        let hcl = |storage: &str, more: &str| container(100, &(mount("/a", storage) + ROOT_DISK)) + &vm(101, more);
        lab.apply(&hcl("local-lvm", ""));
        for guest in ["lxc/100", "qemu/101"] {
            lab.api("POST", &format!("/nodes/pve1/{guest}/snapshot"), json!({"snapname": "keep"}));
        }
        lab.clear_requests();
        lab.plan_fails(&hcl("local-lvm", "template = true")).assert_says("It has snapshots");
        lab.apply_fails(&hcl("local-zfs", "")).assert_says("in its snapshot keep");
        lab.assert_no_writes();
        lab.write(&hcl("local-lvm", ""));
    });
}
