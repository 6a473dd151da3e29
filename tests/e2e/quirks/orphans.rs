//! An object whose parent is gone, and a refusal that only looks like that.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn a_token_is_gone_with_its_user_and_not_by_a_refusal() {
    scenario(|lab| {
        let hcl = resource("proxmox_virtual_environment_user", "a", "user_id = \"gone@pve\"")
            + &resource(
                "proxmox_user_token",
                "a",
                "user_id = proxmox_virtual_environment_user.a.id; token_name = \"ci\"",
            );
        lab.apply(&hcl);
        let refusal = json!({"path": "/access/users/*/token/ci", "effect": "error", "status": 403, "message": "Permission check failed"});
        lab.fault(refusal);
        lab.plan().expect(1).assert_says("Permission check failed");

        lab.api("DELETE", "/access/users/gone@pve", json!({}));
        lab.apply_again().assert_says("2 added");
        assert_eq!(lab.get("/access/users/gone@pve/token")[0]["tokenid"], "ci");

        let stray = resource("proxmox_user_token", "b", "user_id = \"nobody@pve\"; token_name = \"ci\"");
        lab.apply_fails(&(hcl + &stray)).assert_says("There is no user nobody@pve").assert_silent_on("Grant");
        lab.destroy();
    });
}

#[test]
fn a_firewall_is_gone_with_the_guest_that_the_login_had_its_rights_on() {
    scenario(|lab| {
        lab.make_vm(100, json!({}));
        lab.log_in_as(json!({"user": "ci@pve", "grants": {"/vms/100": ["PVEVMAdmin"]}}));
        let of_the_guest = |kind: &str, body: &str| {
            on_node(&format!("proxmox_virtual_environment_firewall_{kind}"), "a", &format!("vm_id = 100; {body}"))
        };
        lab.apply(
            &(of_the_guest("options", "enabled = true")
                + &of_the_guest("rules", "rule { type = \"in\"; action = \"DROP\" }")
                + &of_the_guest("alias", "name = \"office\"; cidr = \"192.0.2.1\"")
                + &of_the_guest("ipset", "name = \"admins\"")),
        );
        lab.log_in_as(json!({"user": "other@pve", "grants": {"/vms/101": ["PVEVMAdmin"]}}));
        assert_eq!(lab.plan().expect(1).errors().len(), 4);
        lab.api("DELETE", "/nodes/pve1/qemu/100", json!({}));
        lab.plan().expect(2).assert_says("4 to add");
        lab.destroy();
    });
}

#[test]
fn a_file_and_a_disk_are_gone_with_their_storage() {
    scenario(|lab| {
        let storage = "id = \"extra\"; path = \"/mnt/extra\"; content = [\"images\", \"iso\"]";
        let on_it = "datastore_id = proxmox_storage_directory.a.id";
        let download = format!("{on_it}; content_type = \"iso\"; url = \"https://example.com/a.iso\"");
        lab.apply(
            &(resource("proxmox_storage_directory", "a", storage)
                + &on_node("proxmox_disk", "a", &format!("{on_it}; name = \"data\"; size = 1"))
                + &on_node("proxmox_download_file", "a", &download)),
        );
        lab.api("DELETE", "/storage/extra", json!({}));
        lab.plan().expect(2).assert_says("3 to add");
        lab.destroy();
    });
}

#[test]
fn a_subnet_stays_in_the_state_while_its_vnet_is_listed() {
    scenario(|lab| {
        let zone = resource("proxmox_sdn_zone_simple", "z", "id = \"lab\"");
        let vnet = resource("proxmox_sdn_vnet", "v", "id = \"guests\"; zone = proxmox_sdn_zone_simple.z.id");
        let subnet = resource("proxmox_sdn_subnet", "s", "vnet = proxmox_sdn_vnet.v.id; cidr = \"192.0.2.0/24\"");
        lab.apply(&(zone + &vnet + &subnet));
        lab.fault(
            json!({"method": "GET", "path": "*/subnets", "effect": "error", "message": "sdn 'lab' does not exist"}),
        );
        lab.plan().expect(1).assert_says("Could not read subnet");

        lab.api("DELETE", "/cluster/sdn/vnets/guests/subnets/lab-192.0.2.0-24", json!({}));
        lab.api("DELETE", "/cluster/sdn/vnets/guests", json!({}));
        lab.apply_again().assert_says("2 added");
    });
}
