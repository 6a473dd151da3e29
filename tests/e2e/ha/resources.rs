//! `proxmox_haresource` and `proxmox_harule` beside the guest's own resource.

use super::*;

fn ha_resource(body: &str) -> String {
    resource("proxmox_haresource", "a", &format!("resource_id = \"vm:${{{VM}.v100.vm_id}}\"; {body}"))
}

#[test]
fn a_guest_stops_moves_and_starts_under_a_resource_that_names_no_state() {
    scenario(|lab| {
        lab.control("PUT", "ha", json!({"lag_in_reads": 4}));
        for (node, started, status) in
            [("pve1", true, "running"), ("pve2", false, "stopped"), ("pve3", true, "running")]
        {
            lab.apply(&(movable_vm(node, &format!("started = {started}")) + &ha_resource("")))
                .assert_silent_on("HA is to keep");
            assert_unharmed(lab, node, status);
        }
        lab.destroy();
    });
}

#[test]
fn a_state_that_follows_started_plans_nothing() {
    scenario(|lab| {
        for (started, state, cores) in
            [(false, "stopped", 1), (true, "enabled", 1), (true, "enabled", 2), (false, "disabled", 2)]
        {
            let guest = movable_vm("pve1", &format!("started = {started}; cpu {{ cores = {cores} }}"));
            lab.apply(&(guest + &ha_resource(&format!("state = \"{state}\"")))).assert_silent_on("HA is to keep");
            assert_unharmed(lab, "pve1", if started { "running" } else { "stopped" });
        }
    });
}

#[test]
fn a_state_that_contradicts_started_is_pointed_out() {
    scenario(|lab| {
        let plan = |started, body| lab.plan_of(&(movable_vm("pve1", started) + &ha_resource(body)));
        plan("started = false", "")
            .assert_says("HA is to keep vm:100 started")
            .assert_says("Set `state = \"stopped\"`");
        plan("", "state = \"stopped\"").assert_says("HA is to keep vm:100 stopped");
        plan("", "state = \"ignored\"").assert_silent_on("HA is to keep");
    });
}

#[test]
fn a_rule_moves_its_guest_and_is_updated_where_that_needs_its_resources() {
    since(pve_sim::Release::V9_1, |lab| {
        lab.control("PUT", "ha", json!({"rule_updates_need_resources": true}));
        for node in ["pve2", "pve3"] {
            let head = "rule = \"front\"; type = \"node-affinity\"; resources = [proxmox_haresource.a.resource_id]";
            let rule = resource("proxmox_harule", "a", &format!("{head}; nodes = {{ {node} = 1 }}"));
            lab.apply(&(movable_vm("pve1", "") + &ha_resource("") + &rule));
            eventually(|| manager(lab)["services"]["vm:100"]["node"] == node);
            lab.assert_empty_plan().assert_says(&format!("VM 100 is on node {node}"));
            assert_unharmed(lab, node, "running");
        }
    });
}
