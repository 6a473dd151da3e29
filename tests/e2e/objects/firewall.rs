//! The firewall of the cluster, of a node and of a guest.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn every_resource_has_a_whole_life() {
    on_both_versions(|lab| {
        lab.make_vm(100, json!({}));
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
                Case::new("proxmox_node_firewall.a", "/nodes/pve1/firewall/options")
                    .created(r#"node_name = "pve1"; log_level_in = "info""#, json!({"log_level_in": "info"}))
                    .updated(
                        r#"node_name = "pve1"; log_level_in = "err"; nftables = true"#,
                        json!({"log_level_in": "err", "nftables": "1"}),
                    )
                    .drifts(json!({"nftables": "0"}))
                    .remains(json!({}))
                    .imports("pve1"),
                Case::new("proxmox_virtual_environment_firewall_options.a", "/nodes/pve1/qemu/100/firewall/options")
                    .created(r#"node_name = "pve1"; vm_id = 100; enabled = true"#, json!({"enable": "1"}))
                    .updated(
                        r#"node_name = "pve1"; vm_id = 100; dhcp = false; input_policy = "REJECT""#,
                        json!({"dhcp": "0", "policy_in": "REJECT"}),
                    )
                    .drifts(json!({"dhcp": "1"}))
                    .remains(json!({}))
                    .imports("vm/pve1/100"),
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
                Case::new("proxmox_virtual_environment_firewall_rules.a", "/nodes/pve1/qemu/100/firewall/rules")
                    .in_row(json!({"pos": "0"}))
                    .created(
                        r#"node_name = "pve1"; vm_id = 100; rule { type = "in"; action = "ACCEPT"; macro = "SSH" }"#,
                        json!({"macro": "SSH", "enable": "1"}),
                    )
                    .updated(
                        r#"node_name = "pve1"; vm_id = 100; rule { type = "out"; action = "DROP"; enabled = false }"#,
                        json!({"type": "out", "macro": null, "enable": "0"}),
                    )
                    .drifts_by("PUT", "/nodes/pve1/qemu/100/firewall/rules/0", json!({"action": "REJECT"}))
                    .empties_by("DELETE", "/nodes/pve1/qemu/100/firewall/rules/0")
                    .imports("vm/pve1/100"),
            ],
        );
    });
}

#[test]
fn inserting_a_rule_leaves_the_others_in_force() {
    scenario(|lab| {
        let hcl = |ports: &[u16]| {
            let rule =
                |port| format!("rule {{ type = \"in\"; action = \"ACCEPT\"; proto = \"tcp\"; dport = \"{port}\" }}; ");
            let rules: String = ports.iter().map(rule).collect();
            resource(
                "proxmox_virtual_environment_firewall_rules",
                "a",
                &(rules + "rule { type = \"in\"; action = \"DROP\" }"),
            )
        };
        lab.apply(&hcl(&[22, 443]));
        lab.clear_requests();
        lab.apply(&hcl(&[22, 80, 443]));
        let expected = json!([{"dport": "22"}, {"dport": "80"}, {"dport": "443"}, {"action": "DROP"}]);
        assert!(lifecycle::has(&lab.get("/cluster/firewall/rules"), &expected));
        assert!(
            lab.writes().iter().all(|write| write.method != "DELETE" && !write.params.contains_key("action")
                || write.params["dport"] == "80")
        );
    });
}

#[test]
fn a_set_that_exists_is_neither_adopted_nor_erased() {
    scenario(|lab| {
        lab.api("POST", "/cluster/firewall/ipset", json!({"name": "admins"}));
        lab.api("POST", "/cluster/firewall/ipset/admins", json!({"cidr": "192.0.2.1"}));
        lab.apply_fails(&resource("proxmox_virtual_environment_firewall_ipset", "a", "name = \"admins\""))
            .assert_says("import");
        lab.destroy();
        assert_eq!(lab.get("/cluster/firewall/ipset/admins")[0]["cidr"], "192.0.2.1");
    });
}
