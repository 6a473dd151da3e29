//! Zones, VNets, subnets, controllers, fabrics and the applier.

use pve_sim::Release;
use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn every_resource_has_a_whole_life() {
    anywhere_on_every_release(&[Need::Disposable, Need::Bridge], |lab, []| {
        lifecycle::run(lab, &[
Case::new("proxmox_sdn_controller_evpn.a", "/cluster/sdn/controllers/ctl").created(r#"id = "ctl"; asn = 65000; peers = ["192.0.2.1"]"#, json!({"asn": "65000"})).updated(r#"id = "ctl"; asn = 65001; peers = ["192.0.2.2"]"#, json!({"asn": "65001", "peers": "192.0.2.2"})).drifts(json!({"asn": "65002"})).imports("ctl"),
Case::new("proxmox_sdn_zone_simple.a", "/cluster/sdn/zones/simple").created(r#"id = "simple"; nodes = ["$NODE"]; mtu = 1400"#, json!({"type": "simple", "nodes": "$NODE", "mtu": "1400"})).updated(r#"id = "simple"; nodes = ["second"]"#, json!({"nodes": "second", "mtu": null})).drifts(json!({"nodes": "third"})).imports("simple"),
Case::new("proxmox_sdn_zone_vlan.a", "/cluster/sdn/zones/vlan").created(r#"id = "vlan"; bridge = "$BRIDGE"; nodes = ["$NODE"]; mtu = 1400"#, json!({"bridge": "$BRIDGE", "nodes": "$NODE", "mtu": "1400"})).updated(r#"id = "vlan"; bridge = "$BRIDGE"; nodes = ["second"]"#, json!({"nodes": "second", "mtu": null})).drifts(json!({"nodes": "third"})).imports("vlan"),
Case::new("proxmox_sdn_zone_qinq.a", "/cluster/sdn/zones/qinq").created(r#"id = "qinq"; bridge = "$BRIDGE"; service_vlan = 5; nodes = ["$NODE"]; mtu = 1400"#, json!({"tag": "5", "nodes": "$NODE", "mtu": "1400"})).updated(r#"id = "qinq"; bridge = "$BRIDGE"; service_vlan = 5; nodes = ["second"]"#, json!({"nodes": "second", "mtu": null})).drifts(json!({"nodes": "third"})).imports("qinq"),
Case::new("proxmox_sdn_zone_vxlan.a", "/cluster/sdn/zones/vxlan").created(r#"id = "vxlan"; peers = ["192.0.2.1"]; nodes = ["$NODE"]; mtu = 1400"#, json!({"peers": "192.0.2.1", "nodes": "$NODE", "mtu": "1400"})).updated(r#"id = "vxlan"; peers = ["192.0.2.1"]; nodes = ["second"]"#, json!({"nodes": "second", "mtu": null})).drifts(json!({"nodes": "third"})).imports("vxlan"),
Case::new("proxmox_sdn_zone_evpn.a", "/cluster/sdn/zones/evpn").created(r#"id = "evpn"; controller = proxmox_sdn_controller_evpn.a.id; vrf_vxlan = 9; nodes = ["$NODE"]; mtu = 1400"#, json!({"vrf-vxlan": "9", "nodes": "$NODE", "mtu": "1400"})).updated(r#"id = "evpn"; controller = proxmox_sdn_controller_evpn.a.id; vrf_vxlan = 9; nodes = ["second"]"#, json!({"nodes": "second", "mtu": null})).drifts(json!({"nodes": "third"})).imports("evpn"),
Case::new("proxmox_sdn_vnet.a", "/cluster/sdn/vnets/guests").created(r#"id = "guests"; zone = proxmox_sdn_zone_simple.a.id; alias = "a""#, json!({"zone": "simple", "alias": "a"})).updated(r#"id = "guests"; zone = proxmox_sdn_zone_simple.a.id; isolate_ports = true"#, json!({"alias": null, "isolate-ports": "1"})).drifts(json!({"zone": "simple", "isolate-ports": "0"})).imports("guests"),
Case::new("proxmox_sdn_subnet.a", "/cluster/sdn/vnets/guests/subnets/simple-10.0.0.0-24").created(r#"vnet = proxmox_sdn_vnet.a.id; cidr = "10.0.0.0/24"; snat = true"#, json!({"snat": "1"})).updated(r#"vnet = proxmox_sdn_vnet.a.id; cidr = "10.0.0.0/24"; gateway = "10.0.0.1""#, json!({"gateway": "10.0.0.1"})).drifts(json!({"gateway": "10.0.0.2"})).imports("guests/simple-10.0.0.0-24"),
]);
    });
}

#[test]
fn fabrics_have_a_whole_life_on_9() {
    since(Release::V9_1, |lab| {
        lifecycle::run(lab, &[
Case::new("proxmox_sdn_fabric_openfabric.a", "/cluster/sdn/fabrics/fabric/core").created(r#"id = "core"; ip_prefix = "10.1.0.0/24"; hello_interval = 5"#, json!({"hello_interval": "5"})).updated(r#"id = "core"; ip_prefix = "10.1.0.0/24"; csnp_interval = 7"#, json!({"hello_interval": null, "csnp_interval": "7"})).drifts(json!({"protocol": "openfabric", "csnp_interval": "8"})).imports("core"),
Case::new("proxmox_sdn_fabric_ospf.a", "/cluster/sdn/fabrics/fabric/edge").created(r#"id = "edge"; ip_prefix = "10.2.0.0/24"; area = "0""#, json!({"area": "0"})).updated(r#"id = "edge"; ip_prefix = "10.2.0.0/24"; area = "1""#, json!({"area": "1"})).drifts(json!({"protocol": "ospf", "area": "2"})).imports("edge"),
Case::new("proxmox_sdn_fabric_node_openfabric.a", "/cluster/sdn/fabrics/node/core/pve1").created(r#"fabric_id = proxmox_sdn_fabric_openfabric.a.id; node_id = "pve1"; ip = "10.1.0.1"; interface_names = ["eno1"]"#, json!({"ip": "10.1.0.1"})).updated(r#"fabric_id = proxmox_sdn_fabric_openfabric.a.id; node_id = "pve1"; ip = "10.1.0.2"; interface_names = ["eno2"]"#, json!({"ip": "10.1.0.2"})).drifts(json!({"protocol": "openfabric", "ip": "10.1.0.3"})).imports("core/pve1"),
Case::new("proxmox_sdn_fabric_node_ospf.a", "/cluster/sdn/fabrics/node/edge/pve2").created(r#"fabric_id = proxmox_sdn_fabric_ospf.a.id; node_id = "pve2"; ip = "10.2.0.1"; interface_names = ["eno1"]"#, json!({"ip": "10.2.0.1"})).updated(r#"fabric_id = proxmox_sdn_fabric_ospf.a.id; node_id = "pve2"; ip = "10.2.0.2"; interface_names = ["eno2"]"#, json!({"ip": "10.2.0.2"})).drifts(json!({"protocol": "ospf", "ip": "10.2.0.3"})).imports("edge/pve2"),
]);
    });
}

#[test]
fn what_8_lacks_names_the_release_that_has_it() {
    anywhere(&[Need::Release8, Need::Files], |lab, []| {
        let fabric = resource("proxmox_sdn_fabric_ospf", "a", r#"id = "edge"; ip_prefix = "10.2.0.0/24"; area = "0""#);
        lab.plan_fails(&fabric).assert_says("Proxmox VE 9.0");
        lab.plan_fails(&on_node("proxmox_oci_image", "a", r#"datastore_id = "$FILE_STORAGE"; reference = "a:1""#))
            .assert_says("Proxmox VE 9.1");
    });
}

#[test]
fn the_applier_tries_again_when_its_worker_does_not_start() {
    on_every_release(|lab| {
        let message = "got no worker upid - start worker failed";
        lab.fault(json!({"method": "PUT", "path": "/cluster/sdn", "effect": "error", "message": message}));
        let zone = resource("proxmox_sdn_zone_simple", "a", "id = \"lab\"");
        lab.apply(&(zone + &resource("proxmox_sdn_applier", "a", "depends_on = [proxmox_sdn_zone_simple.a]")));
        assert!(lifecycle::has(&lab.control("GET", "sdn", json!(null)), &json!({"pending": false, "applies": 1})));
    });
}

#[test]
#[rustfmt::skip]
fn a_bgp_controller_and_the_firewall_of_a_vnet_have_a_whole_life() {
    anywhere_on_every_release(&[Need::Disposable], |lab, []| {
        lab.undo_with("PUT", "/cluster/sdn", json!({}));
        lab.make("/cluster/sdn/zones/walled", json!({"zone": "walled", "type": "simple"}));
        lab.make("/cluster/sdn/vnets/walled", json!({"vnet": "walled", "zone": "walled"}));
        lab.api("PUT", "/cluster/sdn", json!({}));
        lifecycle::run(lab, &[
            Case::new("proxmox_sdn_controller_bgp.a", "/cluster/sdn/controllers/bgpa")
                .created(r#"id = "bgpa"; node_name = "$NODE"; asn = 65000; peers = ["192.0.2.1"]; ebgp = true; ebgp_multihop = 2"#, json!({"ebgp": 1, "ebgp-multihop": 2}))
                .updated(r#"id = "bgpa"; node_name = "$NODE"; asn = 65001; peers = ["192.0.2.1"]; bgp_multipath_as_path_relax = true"#, json!({"asn": 65001, "ebgp-multihop": null, "bgp-multipath-as-path-relax": 1}))
                .drifts(json!({"asn": 65002})).imports("bgpa"),
            Case::new("proxmox_sdn_vnet_firewall.a", "/cluster/sdn/vnets/walled/firewall/options")
                .created(r#"vnet = "walled"; forward_policy = "DROP""#, json!({"enable": 1, "policy_forward": "DROP"}))
                .updated(r#"vnet = "walled"; log_level_forward = "info""#, json!({"policy_forward": "ACCEPT", "log_level_forward": "info"}))
                .drifts(json!({"log_level_forward": "err"})).imports("walled").remains(json!({})),
            Case::new("proxmox_sdn_vnet_firewall_rules.a", "/cluster/sdn/vnets/walled/firewall/rules")
                .created(r#"vnet = "walled"; rule { type = "forward"; action = "DROP" }"#, json!([{"action": "DROP"}]))
                .updated(r#"vnet = "walled"; rule { type = "forward"; action = "ACCEPT"; macro = "SSH" }; rule { type = "forward"; action = "DROP" }"#, json!([{"macro": "SSH"}, {"action": "DROP"}]))
                .imports("walled").empties_by("DELETE", "/cluster/sdn/vnets/walled/firewall/rules/0").remains(json!([])),
        ]);
    });
}

#[test]
#[rustfmt::skip]
fn ipam_and_dns_servers_have_a_whole_life() {
    on_every_release(|lab| {
        lifecycle::run(lab, &[
            Case::new("proxmox_sdn_ipam.a", "/cluster/sdn/ipams/box")
                .created(r#"id = "box"; type = "phpipam"; url = "https://a.test"; token = "a"; section = 1"#, json!({"type": "phpipam", "token": "a"}))
                .updated(r#"id = "box"; type = "phpipam"; url = "https://b.test"; token = "b"; section = 2"#, json!({"url": "https://b.test", "token": "b", "section": 2}))
                .drifts(json!({"token": "x"})).imports("box"),
            Case::new("proxmox_sdn_dns.a", "/cluster/sdn/dns/names")
                .created(r#"id = "names"; url = "https://a.test"; key = "a"; ttl = 60"#, json!({"type": "powerdns", "ttl": 60}))
                .updated(r#"id = "names"; url = "https://a.test"; key = "b"; reverse_mask_v6 = 64"#, json!({"ttl": null, "key": "b", "reversemaskv6": 64}))
                .drifts(json!({"key": "x"})).imports("names"),
            Case::new("proxmox_sdn_zone_simple.a", "/cluster/sdn/zones/lab")
                .created(r#"id = "lab"; ipam = proxmox_sdn_ipam.a.id; dns = proxmox_sdn_dns.a.id"#, json!({"ipam": "box", "dns": "names"}))
                .imports("lab"),
        ]);
    });
}
