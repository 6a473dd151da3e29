//! What Proxmox drops together with a vmid is named, and put back for a guest that takes its place.

use serde_json::json;

use super::*;

fn firewall(owner: &str) -> String {
    rules("a", owner, &[22]) + &on_node(OPTIONS, "a", &format!("{owner}; enabled = true; input_policy = \"DROP\""))
}

#[test]
fn a_rebuilt_guest_has_its_firewall_before_it_starts() {
    anywhere_on_every_cli(&[], |lab, [id]| {
        lab.apply(&(vm(id, "") + &firewall(&format!("vm_id = {VM}.v{id}.vm_id"))));
        let path = format!("/nodes/$NODE/qemu/{id}/firewall");
        lab.api("POST", &format!("{path}/aliases"), json!({"name": "gateway", "cidr": "192.0.2.1"}));
        lab.api("POST", &format!("{path}/ipset"), json!({"name": "admins"}));
        lab.api("POST", &format!("{path}/ipset/admins"), json!({"cidr": "192.0.2.0/24"}));
        lab.clear_requests();
        replace(lab, &format!("{VM}.v{id}")).assert_says("gateway").assert_says("admins");
        assert_eq!(
            (ports(lab, &format!("qemu/{id}")), &lab.get(&format!("{path}/options"))["enable"]),
            (vec![22], &json!(1))
        );
        assert_eq!(lab.get(&format!("{path}/ipset/admins"))[0]["cidr"], "192.0.2.0/24");
        let writes = lab.write_lines();
        let last = |part: &str| writes.iter().rposition(|line| line.contains(part)).unwrap();
        assert!(last("/firewall") < last("/status/start"), "{writes:#?}");
    });
}

#[test]
fn the_plan_of_a_rebuilt_container_names_what_is_put_back() {
    anywhere(&[Need::Containers], |lab, [id]| {
        let owner = format!("container_id = {CONTAINER}.c{id}.vm_id");
        let hcl = container(id, ROOT_DISK) + &firewall(&owner);
        lab.apply(&hcl);
        lab.save_plan(&hcl.replace("unprivileged = true", "unprivileged = false"))
            .assert_says("puts them back before the new one starts");
        lab.apply_saved().expect(0);
        assert_eq!(ports(lab, &format!("lxc/{id}")), [22]);
    });
}

#[test]
fn a_rebuilt_guest_keeps_its_ha_its_jobs_and_its_pool_and_loses_its_grants() {
    on_every_release(|lab| {
        let is_old = lab.release == pve_sim::Release::V8_4;
        lab.make_template(9000, json!({"scsi0": "local-zfs:1"}));
        lab.make_template(9001, json!({"scsi0": "local-zfs:1"}));
        let ha =
            resource("proxmox_haresource", "a", &format!("resource_id = \"vm:${{{VM}.v100.vm_id}}\"; max_restart = 3"));
        let hcl = |source: u32| vm(100, &format!("clone {{ vm_id = {source} }}")) + &ha;
        lab.apply(&hcl(9000));
        lab.make("/pools/team", json!({"poolid": "team"}));
        lab.api("PUT", "/pools", json!({"poolid": "team", "vms": "100"}));
        lab.api(
            "POST",
            "/cluster/backup",
            json!({"id": "nightly", "schedule": "02:00", "vmid": "100", "storage": "local"}),
        );
        lab.api("POST", "/cluster/replication", json!({"id": "100-0", "type": "local", "target": "pve2"}));
        lab.control("POST", "users", json!({"user": "ops@pve", "grants": {"/vms/100": ["PVEVMUser"]}}));
        if !is_old {
            lab.api(
                "POST",
                "/cluster/ha/rules",
                json!({"rule": "front", "type": "node-affinity", "resources": "vm:100", "nodes": "pve1"}),
            );
        }
        let plan = lab.save_plan(&hcl(9001));
        for name in ["nightly", "100-0", "team", "vm:100", "ops@pve"].into_iter().chain((!is_old).then_some("front")) {
            plan.assert_says(name);
        }
        lab.apply_saved().expect(0);
        assert_eq!(lab.get("/cluster/ha/resources/vm:100")["max_restart"], 3);
        assert_eq!(lab.get("/cluster/backup/nightly")["vmid"], "100");
        assert_eq!(lab.get("/cluster/replication/100-0")["target"], "pve2");
        assert_eq!(lab.guest(100)["pool"], "team");
        assert!(is_old || lab.get("/cluster/ha/rules/front")["resources"] == "vm:100");
        assert!(!lab.get("/access/acl").to_string().contains("/vms/100"));
    });
}

#[test]
fn another_resource_with_the_same_vmid_inherits_nothing() {
    scenario(|lab| {
        lab.apply(&vm(100, ""));
        lab.api(
            "POST",
            "/nodes/pve1/qemu/100/firewall/rules",
            json!({"type": "in", "action": "ACCEPT", "proto": "tcp", "dport": "22"}),
        );
        lab.write(&vm(100, "").replace("v100", "other"));
        if lab.run(&["apply", "-auto-approve", "-parallelism=1"]).code != 0 {
            lab.apply_again();
        }
        assert_eq!(ports(lab, "qemu/100"), [0; 0]);
    });
}

#[test]
fn what_went_with_a_guest_is_made_again_by_its_resource() {
    anywhere(&[], |lab, [id]| {
        lab.apply(&(vm(id, OFF) + &firewall(&format!("vm_id = {VM}.v{id}.vm_id"))));
        lab.api("DELETE", &format!("/nodes/$NODE/qemu/{id}"), json!({}));
        lab.apply_again();
        assert_eq!(ports(lab, &format!("qemu/{id}")), [22]);
        assert_eq!(lab.get(&format!("/nodes/$NODE/qemu/{id}/firewall/options"))["enable"], 1);
    });
}

#[test]
fn a_firewall_that_could_not_be_put_back_is_named_again_by_the_next_plan() {
    on_every_cli(|lab| {
        lab.apply(&vm(100, ""));
        lab.api("POST", "/nodes/pve1/qemu/100/firewall/aliases", json!({"name": "gateway", "cidr": "192.0.2.1"}));
        let fault = lab
            .fault(json!({"method": "POST", "path": "*/aliases", "times": 0, "effect": "error", "message": "broken"}));
        lab.run(&["apply", "-auto-approve", &format!("-replace={VM}.v100")]).expect(1);
        assert_eq!(lab.guest(100)["status"], "stopped");
        lab.control("DELETE", &fault, Value::Null);
        lab.plan().assert_says("lacks the firewall of the guest that it replaced").assert_says("gateway");
        lab.destroy();
    });
}

#[test]
fn an_ha_resource_that_is_replaced_with_its_guest_stays_in_its_rules() {
    anywhere(&[Need::Disposable, Need::Release9], |lab, [id]| {
        let ha = format!("resource_id = \"vm:${{{VM}.v{id}.id}}\"; state = \"stopped\"");
        lab.apply(&(vm(id, OFF) + &resource("proxmox_haresource", "a", &ha)));
        let sid = format!("vm:{id}");
        lab.make(
            "/cluster/ha/rules/front",
            json!({"rule": "front", "type": "node-affinity", "resources": sid, "nodes": "$NODE"}),
        );
        replace(lab, &format!("{VM}.v{id}"));
        assert_eq!(lab.get("/cluster/ha/rules/front")["resources"], sid);
    });
}

#[test]
fn an_ha_guest_that_is_rebuilt_on_another_node_starts_there() {
    scenario(|lab| {
        lab.apply(&vm(100, ""));
        lab.api("POST", "/cluster/ha/resources", json!({"sid": "vm:100"}));
        eventually(|| lab.control("GET", "ha", Value::Null)["services"]["vm:100"]["state"] == "started");
        lab.control("PUT", "delays", json!({"follow_up": "500ms"}));
        lab.apply(&vm(100, "node_name = \"pve2\""));
        assert_eq!((&lab.guest(100)["node"], &lab.guest(100)["status"]), (&json!("pve2"), &json!("running")));
    });
}
