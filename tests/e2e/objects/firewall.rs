//! The firewall of the cluster, of a node and of a guest.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn every_resource_has_a_whole_life() {
    anywhere_on_every_release(&[Need::Disposable], |lab, [id]| {
        lab.make_vm(id, json!({}));
        lab.undo_with("PUT", "/cluster/firewall/options", json!({"delete": "enable,policy_in"}));
        lab.undo_with("PUT", "/nodes/$NODE/firewall/options", json!({"delete": "log_level_in,nftables"}));
        lifecycle::run(
            lab,
            &[
                Case::new("proxmox_virtual_environment_cluster_firewall.a", "/cluster/firewall/options")
                    .created(
                        r#"enabled = true; input_policy = "ACCEPT""#,
                        json!({"enable": "1", "policy_in": "ACCEPT"}),
                    )
                    .updated(
                        r#"enabled = false; input_policy = "REJECT""#,
                        json!({"enable": "0", "policy_in": "REJECT"}),
                    )
                    .drifts(json!({"policy_in": "DROP"}))
                    .remains(json!({"policy_in": "REJECT"}))
                    .imports("cluster"),
                Case::new("proxmox_node_firewall.a", "/nodes/$NODE/firewall/options")
                    .created(r#"node_name = "$NODE"; log_level_in = "info""#, json!({"log_level_in": "info"}))
                    .updated(
                        r#"node_name = "$NODE"; log_level_in = "err"; nftables = true"#,
                        json!({"log_level_in": "err", "nftables": "1"}),
                    )
                    .drifts(json!({"nftables": "0"}))
                    .remains(json!({}))
                    .imports("$NODE"),
                Case::new("proxmox_virtual_environment_firewall_options.a", &format!("/nodes/$NODE/qemu/{id}/firewall/options"))
                    .created(&format!(r#"node_name = "$NODE"; vm_id = {id}; enabled = true"#), json!({"enable": "1"}))
                    .updated(
                        &format!(r#"node_name = "$NODE"; vm_id = {id}; dhcp = false; input_policy = "REJECT""#),
                        json!({"dhcp": "0", "policy_in": "REJECT"}),
                    )
                    .drifts(json!({"dhcp": "1"}))
                    .remains(json!({}))
                    .imports(&format!("vm/$NODE/{id}")),
                Case::new("proxmox_virtual_environment_firewall_alias.a", "/cluster/firewall/aliases/office")
                    .created(
                        r#"name = "office"; cidr = "192.0.2.0/24"; comment = "a""#,
                        json!({"cidr": "192.0.2.0/24", "comment": "a"}),
                    )
                    .updated(
                        r#"name = "office"; cidr = "198.51.100.0/24""#,
                        json!({"cidr": "198.51.100.0/24", "comment": null}),
                    )
                    .drifts(json!({"cidr": "10.0.0.0/8"}))
                    .imports("cluster/office"),
                Case::new("proxmox_virtual_environment_firewall_ipset.a", "/cluster/firewall/ipset/admins")
                    .in_row(json!({}))
                    .created(r#"name = "admins"; cidr { name = "192.0.2.0/24" }"#, json!({"cidr": "192.0.2.0/24"}))
                    .updated(
                        r#"name = "admins"; cidr { name = "198.51.100.0/24"; nomatch = true }"#,
                        json!({"cidr": "198.51.100.0/24", "nomatch": "1"}),
                    )
                    .drifts_by("POST", "/cluster/firewall/ipset/admins", json!({"cidr": "10.0.0.0/8"}))
                    .removed_by("DELETE", "/cluster/firewall/ipset/admins", json!({"force": "1"}))
                    .imports("cluster/admins"),
                Case::new(
                    "proxmox_virtual_environment_cluster_firewall_security_group.a",
                    "/cluster/firewall/groups/web",
                )
                .in_row(json!({"pos": "0"}))
                .created(
                    r#"name = "web"; rule { type = "in"; action = "ACCEPT"; proto = "tcp"; dport = "80" }"#,
                    json!({"dport": "80"}),
                )
                .updated(
                    r#"name = "web"; rule { type = "in"; action = "DROP" }"#,
                    json!({"action": "DROP", "dport": null}),
                )
                .drifts_by("PUT", "/cluster/firewall/groups/web/0", json!({"action": "REJECT"}))
                .removed_by("DELETE", "/cluster/firewall/groups/web/0", json!({}))
                .and_removed_by("DELETE", "/cluster/firewall/groups/web", json!({}))
                .imports("web"),
                Case::new("proxmox_virtual_environment_firewall_rules.a", &format!("/nodes/$NODE/qemu/{id}/firewall/rules"))
                    .in_row(json!({"pos": "0"}))
                    .created(
                        &format!(r#"node_name = "$NODE"; vm_id = {id}; rule {{ type = "in"; action = "ACCEPT"; macro = "SSH" }}"#),
                        json!({"macro": "SSH", "enable": "1"}),
                    )
                    .updated(
                        &format!(r#"node_name = "$NODE"; vm_id = {id}; rule {{ type = "out"; action = "DROP"; enabled = false }}"#),
                        json!({"type": "out", "macro": null, "enable": "0"}),
                    )
                    .drifts_by("PUT", &format!("/nodes/$NODE/qemu/{id}/firewall/rules/0"), json!({"action": "REJECT"}))
                    .empties_by("DELETE", &format!("/nodes/$NODE/qemu/{id}/firewall/rules/0"))
                    .imports(&format!("vm/$NODE/{id}")),
            ],
        );
    });
}

#[test]
fn inserting_a_rule_leaves_the_others_in_force() {
    anywhere(&[], |lab, [id]| {
        lab.make_vm(id, json!({}));
        let hcl = |ports: &[u16]| {
            let rule =
                |port| format!("rule {{ type = \"in\"; action = \"ACCEPT\"; proto = \"tcp\"; dport = \"{port}\" }}; ");
            let rules: String = ports.iter().map(rule).collect();
            let body = format!("vm_id = {id}; {rules}rule {{ type = \"in\"; action = \"DROP\" }}");
            on_node("proxmox_virtual_environment_firewall_rules", "a", &body)
        };
        lab.apply(&hcl(&[22, 443]));
        lab.clear_requests();
        lab.apply(&hcl(&[22, 80, 443]));
        let expected = json!([{"dport": "22"}, {"dport": "80"}, {"dport": "443"}, {"action": "DROP"}]);
        assert!(lifecycle::has(&lab.get(&format!("/nodes/$NODE/qemu/{id}/firewall/rules")), &expected));
        let writes = lab.writes();
        let rewrites = writes.iter().filter(|write| write.method == "DELETE" || write.params.contains_key("action"));
        assert_eq!(rewrites.map(|write| &write.method).collect::<Vec<_>>(), ["POST"]);
    });
}

#[test]
fn a_set_that_exists_is_neither_adopted_nor_erased() {
    anywhere(&[Need::Disposable], |lab, []| {
        lab.api("POST", "/cluster/firewall/ipset", json!({"name": "admins"}));
        lab.undo_with("DELETE", "/cluster/firewall/ipset/admins", json!({"force": 1}));
        lab.api("POST", "/cluster/firewall/ipset/admins", json!({"cidr": "192.0.2.1"}));
        lab.apply_fails(&resource("proxmox_virtual_environment_firewall_ipset", "a", "name = \"admins\""))
            .assert_says("import");
        lab.destroy();
        assert_eq!(lab.get("/cluster/firewall/ipset/admins")[0]["cidr"], "192.0.2.1");
    });
}

#[test]
fn a_refused_rule_is_named_and_leaves_no_rule_in_the_way() {
    anywhere(&[], |lab, [id]| {
        lab.make_vm(id, json!({}));
        let hcl = |port: &str| {
            let second = format!("rule {{ type = \"in\"; action = \"DROP\"; proto = \"tcp\"; dport = \"{port}\" }}");
            let other = "rule { type = \"in\"; action = \"ACCEPT\" }";
            let body = format!("vm_id = {id}; {other}; {second}; {other}");
            on_node("proxmox_virtual_environment_firewall_rules", "a", &body)
        };
        let rules = || lab.get(&format!("/nodes/$NODE/qemu/{id}/firewall/rules"));
        lab.apply_fails(&hcl("bogus")).assert_says("rule[1]").assert_says("dport");
        assert!(lab.is_tainted("proxmox_virtual_environment_firewall_rules.a"));
        lab.apply(&hcl("22"));
        assert!(lifecycle::has(&rules(), &json!([{"action": "ACCEPT"}, {"dport": "22"}, {"action": "ACCEPT"}])));
    });
}

#[test]
fn rules_and_options_wait_for_a_vmid_that_is_drawn() {
    scenario(|lab| {
        let owner = format!("vm_id = {VM}.a.vm_id");
        let rule = format!("{owner}; rule {{ type = \"in\"; action = \"DROP\" }}");
        let rules = on_node("proxmox_virtual_environment_firewall_rules", "a", &rule);
        let options = on_node("proxmox_virtual_environment_firewall_options", "a", &format!("{owner}; enabled = true"));
        lab.apply(&(on_node(VM, "a", "started = false") + &rules + &options));
        let firewall = format!("/nodes/pve1/qemu/{}/firewall", lab.vmids()[0]);
        assert!(lifecycle::has(&lab.get(&format!("{firewall}/rules")), &json!([{"action": "DROP"}])));
        assert_eq!(lab.get(&format!("{firewall}/options"))["enable"], 1);
    });
}
