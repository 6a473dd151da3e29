//! Nothing is written under a vmid that has gone to another guest.

use serde_json::json;

use super::*;

#[test]
fn a_container_without_a_card_is_told_from_a_stranger() {
    anywhere(&[Need::Containers, Need::Bridge], |lab, [id]| {
        lab.apply(&container(id, &format!("{ROOT_DISK}{OFF}description = \"mine\"; tags = [\"a\"]")));
        lab.assert_config(id, json!({"description": "mine", "tags": "a"}));
        lab.api("DELETE", &format!("/nodes/$NODE/lxc/{id}"), json!({}));
        let theirs = json!({"vmid": id, "ostemplate": "$ARCHIVE", "rootfs": "$STORAGE:1", "unprivileged": 1});
        lab.api("POST", "/nodes/$NODE/lxc", theirs);
        lab.clear_requests();
        let warning = format!("vmid {id} now belongs to a different container");
        lab.assert_empty_plan().assert_says(&warning);
        lab.run(&["destroy", "-auto-approve"]).expect(1).assert_says(&warning);
        lab.assert_no_writes();
        lab.run(&["state", "rm", &format!("{CONTAINER}.c{id}")]).expect(0);
        lab.write("");
    });
}

#[test]
fn a_container_that_a_killed_apply_gave_a_new_mac_is_still_ours() {
    scenario(|lab| {
        lab.add_images();
        let hcl = |last: u8| {
            container(
                100,
                &format!("network_interface {{ name = \"eth0\"; mac_address = \"BC:24:11:00:00:0{last}\" }}"),
            )
        };
        lab.apply(&hcl(1));
        lab.kill_apply(&hcl(2), json!({"method": "PUT", "path": "*/config", "after": true}));
        lab.apply_again().assert_silent_on("belongs to a different");
        lab.assert_config(100, json!({"net0": "hwaddr=BC:24:11:00:00:02"}));
    });
}

#[test]
fn the_firewall_of_a_stranger_is_neither_changed_nor_emptied() {
    anywhere(&[], |lab, [id]| {
        let (owner, guest) = (format!("vm_id = {id}"), format!("qemu/{id}"));
        lab.make_vm(id, json!({}));
        lab.apply(&rules("a", &owner, &[22]));
        lab.api("DELETE", &format!("/nodes/$NODE/{guest}"), json!({}));
        lab.make_vm(id, json!({}));
        let rule = json!({"type": "in", "action": "ACCEPT", "proto": "tcp", "dport": "22", "enable": 1});
        lab.api("POST", &format!("/nodes/$NODE/{guest}/firewall/rules"), rule);
        for hcl in [rules("a", &owner, &[80]), String::new()] {
            lab.apply_fails(&hcl).assert_says(&format!("vmid {id} now belongs to a different VM"));
        }
        assert_eq!(ports(lab, &guest), [22]);
        lab.run(&["state", "rm", &format!("{RULES}.a")]).expect(0);
    });
}

#[test]
fn a_stranger_stays_in_ha_and_in_its_pool() {
    scenario(|lab| {
        let join = || {
            lab.api("POST", "/cluster/ha/resources", json!({"sid": "vm:100", "state": "ignored"}));
            lab.api("PUT", "/pools", json!({"poolid": "p", "vms": "100"}));
        };
        lab.make("/pools/p", json!({"poolid": "p"}));
        lab.make_vm(100, json!({}));
        let ha = resource("proxmox_haresource", "a", "resource_id = \"vm:100\"; state = \"ignored\"");
        lab.apply(&(ha + &resource("proxmox_pool_membership", "a", "pool_id = \"p\"; vm_id = 100")));
        lab.api("DELETE", "/nodes/pve1/qemu/100", json!({"purge": 1}));
        lab.make_vm(100, json!({}));
        join();
        lab.clear_requests();
        assert_eq!(lab.apply_fails("").errors(), ["vmid 100 now belongs to a different VM"; 2]);
        lab.assert_no_writes();
        lab.run(&["state", "rm", "proxmox_haresource.a", "proxmox_pool_membership.a"]).expect(0);
    });
}
