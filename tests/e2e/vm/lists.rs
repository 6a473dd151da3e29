//! Entries of a list are matched by their key, and what leaves it is deleted.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn the_order_of_disk_blocks_does_not_matter() {
    anywhere(&[], |lab, [id]| {
        let mut disks =
            [("virtio0", 1), ("scsi10", 2), ("scsi2", 3)].map(|(slot, size)| disk(slot, &format!("size = {size}")));
        lab.apply(&vm(id, &disks.concat()));
        lab.clear_requests();
        disks.reverse();
        assert_eq!(lab.apply(&vm(id, &disks.concat())).changes(), []);
        lab.assert_no_writes();
    });
}

#[test]
fn cards_come_and_go_with_their_addresses_and_leave_the_others_alone() {
    anywhere(&[Need::Bridge], |lab, [id]| {
        let hcl = |count: usize, rest: &str| {
            let addresses = "ip_config { ipv4 { address = \"dhcp\" } }; ".repeat(count);
            vm(
                id,
                &format!("{}initialization {{ datastore_id = \"$STORAGE\"; {addresses} }}; {rest}", CARD.repeat(count)),
            )
        };
        lab.apply(&hcl(1, ""));
        let first = lab.guest(id)["config"]["net0"].clone();
        lab.apply(&hcl(2, ""));
        lab.assert_config(id, json!({"net0": first, "net1": "bridge=$BRIDGE", "ipconfig1": "ip=dhcp"}));
        lab.apply(&hcl(1, ""));
        lab.assert_config(id, json!({"net0": first, "net1": null, "ipconfig1": null}));
        for none in ["", "network_device = []"] {
            lab.apply(&hcl(1, ""));
            lab.apply(&hcl(0, none));
            lab.assert_config(id, json!({"net0": null, "ipconfig0": null}));
        }
    });
}

#[test]
fn a_masked_password_is_never_written_back() {
    scenario(|lab| {
        let hcl = |server: &str| {
            vm(
                100,
                &format!(
                    "initialization {{ dns {{ servers = [\"{server}\"] }}; user_account {{ password = \"original\" }} }}"
                ),
            )
        };
        lab.apply(&hcl("192.0.2.1"));
        lab.clear_requests();
        lab.apply(&hcl("192.0.2.2"));
        assert!(lab.writes().iter().all(|write| !write.params.contains_key("cipassword")));
        assert!(lab.has_password(100, "original"));
    });
}
