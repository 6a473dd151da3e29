//! Each attribute from its first value to its removal, and changes from outside.

use serde_json::{Value, json};

use super::{NEEDS, assert_holds, interface, reload, reloads, running, stage};
use crate::harness::{Lab, anywhere_on_every_release, fill, scenario};

/// The type and name of an interface, and at each of three steps its arguments and what the node then runs.
type Case = (&'static str, &'static str, [(&'static str, Value); 3]);

#[rustfmt::skip]
fn cases() -> Vec<Case> {
    let no_addresses = json!({"cidr": null, "cidr6": null, "gateway6": null, "mtu": null, "comments": null});
    vec![
        ("bridge", "vmbr1", [
            (
                r#"address = "192.0.2.1/24"; address6 = "fd00:db8::1/64"; gateway6 = "fd00:db8::fe"; mtu = 1400; comment = "one""#,
                json!({"cidr": "192.0.2.1/24", "cidr6": "fd00:db8::1/64", "gateway6": "fd00:db8::fe", "mtu": "1400", "comments": "one\n"}),
            ),
            (
                r#"address = "192.0.2.2/25"; address6 = "FD00:DB8::2/64"; gateway6 = "fd00:db8::fd"; mtu = 1300; comment = "a=b;c\nup reboot""#,
                json!({"cidr": "192.0.2.2/25", "gateway6": "fd00:db8::fd", "mtu": "1300", "comments": "a=b;c\nup reboot\n", "options": null}),
            ),
            ("", no_addresses.clone()),
        ]),
        ("bridge", "vmbr2", [
            (
                r#"ports = ["eno1.7", "eno1.6"]; vlan_aware = true; vids = "10 20-29"; autostart = false; timeout_reload = 200"#,
                json!({"bridge_ports": "eno1.6 eno1.7", "bridge_vlan_aware": 1, "bridge_vids": "10 20-29", "autostart": null}),
            ),
            (
                r#"ports = ["eno1.8"]; vlan_aware = true; autostart = true; timeout_reload = 300"#,
                json!({"bridge_ports": "eno1.8", "bridge_vids": "10 20-29", "autostart": 1}),
            ),
            ("", json!({"bridge_ports": "", "bridge_vlan_aware": null, "bridge_vids": null, "autostart": 1})),
        ]),
        ("bridge", "vmbr3", [
            (r#"address = "198.51.100.1/24"; vlan_aware = false; ports = []; comment = ""; autostart = false"#, json!({"bridge_vlan_aware": null, "autostart": null})),
            (
                r#"address = "198.51.100.1/24"; vlan_aware = true; vids = "5,7""#,
                json!({"cidr": "198.51.100.1/24", "method": "static", "bridge_vids": "5 7"}),
            ),
            (r#"address = "198.51.100.1/24"; vlan_aware = false"#, json!({"bridge_vlan_aware": null, "autostart": 1})),
        ]),
        ("vlan", "eno1.10", [
            (
                r#"address = "203.0.113.1/24"; address6 = "fd00:db8:1::1/64"; mtu = 1400; comment = "one"; autostart = false"#,
                json!({"cidr": "203.0.113.1/24", "cidr6": "fd00:db8:1::1/64", "mtu": "1400", "comments": "one\n", "autostart": null}),
            ),
            (
                r#"address6 = "fd00:db8:1::2/64"; mtu = 1300; comment = "two"; interface = "eno1"; vlan = 10"#,
                json!({"cidr": null, "cidr6": "fd00:db8:1::2/64", "mtu": "1300", "comments": "two\n", "autostart": 1}),
            ),
            ("", no_addresses),
        ]),
        ("vlan", "lab", [
            (r#"interface = "eno1"; vlan = 30"#, json!({"vlan-raw-device": "eno1", "vlan-id": "30"})),
            (r#"interface = "bond0"; vlan = 31"#, json!({"vlan-raw-device": "bond0", "vlan-id": "31"})),
            ("", json!({"vlan-raw-device": "bond0", "vlan-id": "31"})),
        ]),
        ("bond", "bond1", [
            (
                r#"slaves = ["eno3", "eno2"]; bond_mode = "active-backup"; bond_primary = "eno3"; address = "10.0.0.1/8"; comment = "one""#,
                json!({"slaves": "eno2 eno3", "bond_mode": "active-backup", "bond-primary": "eno3", "cidr": "10.0.0.1/8"}),
            ),
            (
                r#"slaves = ["eno2", "eno4"]; bond_mode = "802.3ad"; bond_xmit_hash_policy = "layer3+4"; mtu = 9000; address6 = "fd00:db8:2::1/64""#,
                json!({"slaves": "eno2 eno4", "bond_mode": "802.3ad", "bond-primary": null, "bond_xmit_hash_policy": "layer3+4", "mtu": "9000"}),
            ),
            (r#"slaves = ["eno2"]"#, json!({"slaves": "eno2", "bond_mode": "balance-rr", "bond_xmit_hash_policy": null, "mtu": null, "cidr6": null})),
        ]),
    ]
}

fn step(lab: &Lab, index: usize) {
    let hcl: String = cases().iter().map(|(kind, name, steps)| interface(kind, name, steps[index].0)).collect();
    lab.apply(&hcl).assert_silent_on("must be replaced");
    for (_, name, steps) in cases() {
        assert_holds(&running(lab)[name], steps[index].1.clone());
    }
}

fn forget_and_import_all(lab: &Lab) {
    std::fs::remove_file(lab.path("terraform.tfstate")).unwrap();
    let block = |(kind, name, _): &Case| {
        format!("import {{\nto = proxmox_network_linux_{kind}.{}\nid = \"$NODE:{name}\"\n}}\n", name.replace('.', "_"))
    };
    lab.file("imports.tf", fill(&cases().iter().map(block).collect::<String>()));
    lab.clear_requests();
    lab.run(&["apply", "-auto-approve"]).expect(0).assert_says("6 imported, 0 added, 0 changed, 0 destroyed");
    assert_eq!(lab.write_lines(), [""; 0]);
    lab.file("imports.tf", "");
}

#[test]
fn each_attribute_is_set_changed_and_removed() {
    anywhere_on_every_release(&NEEDS, |lab, []| {
        step(lab, 0);
        step(lab, 1);
        step(lab, 2);
        lab.destroy();
        assert!(cases().iter().all(|(_, name, _)| running(lab)[name].is_null()));
    });
}

#[test]
fn imports_plan_nothing_and_changes_from_outside_are_repaired() {
    anywhere_on_every_release(&NEEDS, |lab, []| {
        step(lab, 0);
        forget_and_import_all(lab);
        stage(lab, "PUT", "vmbr1", json!({"type": "bridge", "cidr": "192.0.2.9/24", "comments": "other"}));
        stage(lab, "PUT", "lab", json!({"type": "vlan", "vlan-id": 99}));
        stage(lab, "PUT", "bond1", json!({"type": "bond", "bond_mode": "broadcast"}));
        reload(lab);
        step(lab, 0);

        cases().iter().for_each(|(_, name, _)| stage(lab, "DELETE", name, json!({})));
        reload(lab);
        step(lab, 0);
    });
}

#[test]
fn the_management_bridge_is_imported_and_edited_without_losing_its_address() {
    let vmbr0 = |arguments: &str| interface("bridge", "vmbr0", arguments);
    scenario(|lab| {
        lab.apply_fails(&vmbr0("")).assert_says("Import it with the id \"pve1:vmbr0\"");
        lab.run(&["import", "proxmox_network_linux_bridge.vmbr0", "pve1:vmbr0"]).expect(0);
        lab.assert_empty_plan();
        assert_eq!(reloads(lab), [0, 0, 0]);

        lab.apply(&vmbr0("vlan_aware = true"));
        let kept = json!({"cidr": "127.0.0.1/24", "gateway": "127.0.0.254", "bridge_ports": "enp2s0"});
        assert_holds(&running(lab)["vmbr0"], kept);
        lab.apply(&vmbr0(r#"gateway = "127.0.0.253""#));
        assert_holds(&running(lab)["vmbr0"], json!({"gateway": "127.0.0.253", "bridge_vlan_aware": null}));
        lab.apply(&vmbr0(""));
        assert_holds(&running(lab)["vmbr0"], json!({"cidr": "127.0.0.1/24", "gateway": null}));
    });
}
