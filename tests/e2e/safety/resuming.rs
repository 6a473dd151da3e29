//! The apply after a failed or killed one finishes its work.

use serde_json::json;

use super::*;

#[test]
fn a_protected_guest_whose_creation_failed_is_made_again() {
    scenario(|lab| {
        lab.add_images();
        let hcl = vm(100, "protection = true") + &container(101, "protection = true");
        lab.fault(json!({"path": "*/status/start", "effect": "task_error", "message": "broken", "times": 2}));
        lab.apply_fails(&hcl);
        lab.apply_again();
        [100, 101].into_iter().for_each(|vmid| lab.assert_config(vmid, json!({"protection": 1})));
    });
}

#[test]
fn a_clone_of_a_protected_template_can_lose_a_drive_while_it_is_made() {
    anywhere(&[Need::OtherStorage], |lab, [template, id]| {
        lab.make_template(template, json!({"ide2": "$STORAGE:cloudinit", "protection": 1}));
        let hcl = |more: &str| {
            vm(
                id,
                &format!(
                    "{OFF}clone {{ vm_id = {template} }}; initialization {{ datastore_id = \"$OTHER_STORAGE\" }}; {more}"
                ),
            )
        };
        lab.apply(&hcl(""));
        lab.assert_config(id, json!({"ide2": "$OTHER_STORAGE:vm-#-cloudinit", "protection": 1}));
        lab.apply(&hcl("protection = false"));
    });
}

#[test]
fn the_restart_that_a_killed_apply_owed_is_made_by_the_next() {
    scenario(|lab| {
        lab.apply(&vm(100, "memory { dedicated = 1024 }"));
        lab.kill_apply(
            &vm(100, "memory { dedicated = 2048 }"),
            json!({"method": "PUT", "path": "*/config", "after": true}),
        );
        lab.apply_again().assert_says("VM 100 will be restarted");
        assert_eq!((&lab.guest(100)["pending"], lab.starts(100)), (&json!({}), 2));
    });
}

#[test]
fn so_is_the_restart_for_a_removal_but_not_for_someone_elses() {
    scenario(|lab| {
        lab.add_images();
        let hcl = |mounts: &str| {
            container(300, &format!("started = true; disk {{ datastore_id = \"local-lvm\" }}; {mounts}"))
        };
        let mount =
            |path: &str| format!("mount_point {{ path = \"{path}\"; volume = \"local-lvm\"; size = \"1G\" }}; ");
        let waiting = || lab.guest(300)["pending_deletes"].clone();
        lab.apply(&hcl(&(mount("/a") + &mount("/b"))));
        lab.kill_apply(&hcl(&mount("/a")), json!({"method": "PUT", "path": "*/config", "after": true}));
        assert_eq!(waiting(), json!(["mp1"]));
        lab.apply_again();
        assert_eq!((waiting(), lab.starts(300)), (json!([]), 2));

        lab.api("PUT", "/nodes/pve1/lxc/300/config", json!({"mp5": "local-lvm:1,mp=/theirs"}));
        lab.apply_again();
        lab.api("PUT", "/nodes/pve1/lxc/300/config", json!({"delete": "mp5"}));
        lab.apply_again().assert_says("No changes");
        assert_eq!((waiting(), lab.starts(300)), (json!(["mp5"]), 2));
    });
}

#[test]
fn a_clone_keeps_what_it_inherited_when_the_provider_dies_in_an_update() {
    on_every_cli(|lab| {
        lab.make_template(9000, json!({"scsi0": "local-lvm:1", "bios": "ovmf", "cores": 4}));
        let hcl = |note: &str| vm(100, &format!("clone {{ vm_id = 9000 }}; description = \"{note}\""));
        lab.apply(&hcl("one"));
        let hold = lab.fault(json!({"method": "PUT", "path": "*/config", "effect": "hold"}));
        lab.write(&hcl("two"));
        let running = lab.start(&["apply", "-auto-approve"]);
        eventually(|| lab.control("GET", &hold, Value::Null)["fired"] == 1);
        running.kill_providers();
        running.wait().expect(1);
        lab.control("DELETE", &hold, Value::Null);
        lab.apply_again();
        lab.assert_config(
            100,
            json!({"scsi0": "local-lvm:vm-#-disk-0", "bios": "ovmf", "cores": 4, "description": "two"}),
        );
    });
}

#[test]
fn the_imported_guest_of_a_killed_create_is_finished() {
    scenario(|lab| {
        lab.make_template(9000, json!({"scsi0": "local-lvm:1"}));
        lab.kill_apply(&vm(200, "clone { vm_id = 9000 }"), json!({"path": "*/clone", "after": true}));
        eventually(|| lab.guest(200)["config"]["lock"].is_null());
        lab.run(&["import", &format!("{VM}.v200"), "pve1/200"]).expect(0);
        lab.apply_again();
        lab.assert_config(200, json!({"onboot": 1, "description": null}));
        assert_eq!(lab.guest(200)["status"], "running");
    });
}

#[test]
fn rules_that_a_killed_create_began_are_completed() {
    scenario(|lab| {
        lab.make_vm(100, json!({}));
        lab.kill_apply(
            &rules("a", "vm_id = 100", &[1, 2, 3]),
            json!({"method": "POST", "path": "*/rules", "skip": 1, "after": true}),
        );
        lab.apply_again();
        assert_eq!(ports(lab, "qemu/100"), [1, 2, 3]);
    });
}

#[test]
fn no_new_rule_is_in_force_before_an_earlier_one_that_overrules_it() {
    let actions = ["ACCEPT", "ACCEPT", "DROP", "ACCEPT"];
    let rule = |(port, action)| {
        format!("rule {{ type = \"in\"; action = \"{action}\"; proto = \"tcp\"; dport = \"{port}\" }}; ")
    };
    let hcl = on_node(RULES, "a", &((1..).zip(actions).map(rule).collect::<String>() + "vm_id = 100"));
    for (method, skip, in_force) in [("POST", 1, &[][..]), ("POST", 2, &["2"]), ("PUT", 0, &["1", "2", "3"])] {
        scenario(|lab| {
            let enabled = || {
                let mut rules = lab.get("/nodes/pve1/qemu/100/firewall/rules").as_array().unwrap().clone();
                rules.retain(|rule| rule["enable"] == 1);
                Vec::from_iter(rules.iter().map(|rule| rule["dport"].clone()))
            };
            lab.make_vm(100, json!({}));
            lab.kill_apply(&hcl, json!({"method": method, "path": "*/rules*", "skip": skip, "after": true}));
            assert_eq!(enabled(), in_force);
            lab.apply_again();
            assert_eq!(ports(lab, "qemu/100"), [1, 2, 3, 4]);
            assert_eq!(enabled().len(), 4);
        });
    }
}

#[test]
fn a_deposed_file_leaves_its_successor_alone() {
    scenario(|lab| {
        let file = snippet("u", "\"#cloud-config\"")
            .replace("source_raw", "lifecycle {\ncreate_before_destroy = true\n}\nsource_raw");
        let hcl = |note: &str| {
            let data = "initialization { user_data_file_id = proxmox_virtual_environment_file.u.id }";
            file.clone() + &vm(100, &format!("description = \"{note}\"; {data}"))
        };
        lab.apply(&hcl("one"));
        lab.write(&hcl("two"));
        lab.fault(json!({"method": "PUT", "path": "*/config", "effect": "error", "message": "broken"}));
        lab.run(&["apply", "-auto-approve", "-replace=proxmox_virtual_environment_file.u"]).expect(1);
        lab.apply_again();
        lab.assert_file("local:snippets/u.yaml", b"#cloud-config");
    });
}

#[test]
fn a_bond_and_its_bridge_come_and_go_in_either_order() {
    scenario(|lab| {
        let bond = on_node("proxmox_network_linux_bond", "a", "name = \"bond1\"; slaves = [\"eno1\", \"eno2\"]");
        let bridge = on_node("proxmox_network_linux_bridge", "a", "name = \"vmbr1\"; ports = [\"bond1\"]");
        let running = || lab.control("GET", "nodes/pve1/network", Value::Null)["running"].to_string();
        for _ in 0..4 {
            lab.apply(&(bond.clone() + &bridge));
            assert!(running().contains("vmbr1"));
            lab.destroy();
            assert!(!running().contains("bond1"));
        }
    });
}

#[test]
fn a_rename_of_what_is_in_use_names_its_cure() {
    scenario(|lab| {
        let hcl = |name: &str, more: &str| {
            let vlan = format!("name = \"{name}\"; interface = \"eno1\"; vlan = 10; {more}");
            on_node("proxmox_network_linux_vlan", "a", &vlan)
                + &on_node(
                    "proxmox_network_linux_bridge",
                    "a",
                    "name = \"vmbr5\"; ports = [proxmox_network_linux_vlan.a.name]",
                )
                + &resource("proxmox_sdn_zone_vxlan", "a", &format!("id = \"{name}\"; peers = [\"192.0.2.1\"]; {more}"))
                + &resource("proxmox_sdn_vnet", "a", "id = \"net1\"; zone = proxmox_sdn_zone_vxlan.a.id; tag = 5")
        };
        lab.apply(&hcl("outer", ""));
        assert_eq!(lab.apply_fails(&hcl("inner", "")).text.matches("create_before_destroy").count(), 2);
        lab.apply(&hcl("inner", "lifecycle { create_before_destroy = true }"));
    });
}

#[test]
fn a_file_and_a_bridge_are_made_behind_a_proxy_that_hides_each_error() {
    scenario(|lab| {
        for path in ["/nodes/pve1/storage/local/content/*", "/nodes/pve1/network/vmbr1"] {
            lab.fault(json!({"method": "GET", "path": path, "effect": "error", "message": "Internal Server Error", "times": 0}));
        }
        let file = "datastore_id = \"local\"; content_type = \"iso\"; file_name = \"a.iso\"; url = \"https://127.0.0.1:9/a.iso\"";
        lab.apply(
            &(on_node("proxmox_download_file", "a", file)
                + &on_node("proxmox_network_linux_bridge", "a", "name = \"vmbr1\"")),
        );
        assert_eq!(lab.volumes("pve1"), ["local:iso/a.iso"]);
    });
}
