//! Bridges, bonds and ports of Open vSwitch.

use serde_json::json;

use super::{NEEDS, assert_holds, reload, reloads, running, stage};
use crate::harness::hcl::on_node;
use crate::harness::{anywhere_on_every_release, scenario};

const ON_THE_BRIDGE: &str = "bridge = proxmox_network_ovs_bridge.a.name";

fn switch(bridge: &str, bond: &str, port: &str) -> String {
    on_node("proxmox_network_ovs_bridge", "a", &format!("name = \"vmbr5\"; {bridge}"))
        + &on_node("proxmox_network_ovs_bond", "a", &format!("name = \"bond5\"; {ON_THE_BRIDGE}; {bond}"))
        + &on_node("proxmox_network_ovs_port", "a", &format!("name = \"store\"; {ON_THE_BRIDGE}; {port}"))
}

#[test]
fn they_have_a_whole_life_and_a_new_card_keeps_the_other_ports() {
    anywhere_on_every_release(&NEEDS, |lab, []| {
        let ports = || {
            let mut ports =
                Vec::from_iter(running(lab)["vmbr5"]["ovs_ports"].as_str().unwrap().split(' ').map(str::to_owned));
            ports.sort();
            ports.join(" ")
        };
        let bond = r#"slaves = ["eno3", "eno4"]"#;
        lab.apply(&switch(
            r#"ports = ["eno1"]"#,
            &format!("{bond}; bond_mode = \"lacp-balance-tcp\"; vlan = 7"),
            r#"vlan = 20; address = "192.0.2.1/24""#,
        ));
        assert_holds(
            &running(lab)["bond5"],
            json!({"type": "OVSBond", "bond_mode": "lacp-balance-tcp", "ovs_tag": "7"}),
        );
        assert_holds(&running(lab)["store"], json!({"ovs_tag": "20", "cidr": "192.0.2.1/24"}));
        assert_eq!(ports(), "bond5 eno1 store");

        lab.apply(&switch(r#"ports = ["eno2"]; mtu = 1600; options = "stp_enable=true""#, bond, "vlan = 21"));
        assert_holds(&running(lab)["bond5"], json!({"bond_mode": "active-backup", "ovs_tag": null}));
        assert_eq!((ports(), running(lab)["eno1"]["type"].clone()), ("bond5 eno2 store".to_owned(), json!("eth")));

        stage(lab, "PUT", "bond5", json!({"type": "OVSBond", "ovs_bonds": "eno3"}));
        stage(lab, "DELETE", "store", json!({}));
        reload(lab);
        lab.apply_again().assert_says("1 added, 1 changed");
        for (kind, name) in [("bridge", "vmbr5"), ("bond", "bond5"), ("port", "store")] {
            lab.reimport(&format!("proxmox_network_ovs_{kind}.a"), &format!("$NODE:{name}"));
        }
        lab.destroy();
        assert!(["vmbr5", "bond5", "store"].iter().all(|name| running(lab)[name].is_null()));
    });
}

#[test]
fn ports_share_a_reload_and_keep_their_bridge_from_going() {
    scenario(|lab| {
        let bridge = on_node("proxmox_network_ovs_bridge", "a", "name = \"vmbr5\"");
        let ports =
            on_node("proxmox_network_ovs_port", "a", "count = 6; name = \"port${count.index}\"; bridge = \"vmbr5\"");
        lab.apply(&bridge);
        lab.apply(&(bridge.clone() + &ports));
        assert!(reloads(lab)[0] < 5);
        lab.apply_fails(&ports).assert_says("is a port of it");
        lab.apply(&(bridge + &ports));
    });
}
