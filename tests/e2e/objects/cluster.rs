//! HA, jobs, metrics, mappings, ACME, Ceph and the options of the cluster.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

const RULE: &str = r#"rule = "front"; type = "node-affinity"; resources = ["vm:100"]; nodes = { pve1 = 1 }"#;

#[test]
fn every_resource_has_a_whole_life() {
    anywhere_on_every_release(&[Need::Disposable, Need::Root, Need::Files], |lab, [id]| {
        lab.log_in_as_root();
        lab.make_vm(id, json!({}));
        lab.undo_with("PUT", "/cluster/options", json!({"delete": "keyboard,max_workers"}));
        lifecycle::run(lab, &[
Case::new("proxmox_cluster_options.a", "/cluster/options").created(r#"keyboard = "de"; email_from = "a@a.test""#, json!({"keyboard": "de", "email_from": "a@a.test"})).updated(r#"keyboard = "fr"; max_workers = 2"#, json!({"keyboard": "fr", "email_from": null, "max_workers": "2"})).drifts(json!({"keyboard": "es"})).remains(json!({"keyboard": "fr"})).imports("cluster"),
Case::new("proxmox_haresource.a", &format!("/cluster/ha/resources/vm:{id}")).created(&format!(r#"resource_id = "vm:{id}"; state = "stopped"; comment = "a""#), json!({"state": "stopped", "comment": "a"})).updated(&format!(r#"resource_id = "vm:{id}"; state = "ignored"; max_restart = 3"#), json!({"state": "ignored", "comment": null, "max_restart": "3"})).drifts(json!({"max_restart": "5"})).imports(&format!("vm:{id}")),
Case::new("proxmox_backup_job.a", "/cluster/backup/nightly").created(r#"id = "nightly"; schedule = "02:00"; storage = "$FILE_STORAGE"; all = true; exclude = ["777"]; comment = "a"; notification_mode = "notification-system""#, json!({"schedule": "02:00", "all": "1", "exclude": "777", "comment": "a", "notification-mode": "notification-system"})).updated(&format!(r#"id = "nightly"; schedule = "03:00"; storage = "$FILE_STORAGE"; vmid = ["{id}"]; mode = "stop""#), json!({"schedule": "03:00", "vmid": &format!("{id}"), "mode": "stop"})).drifts(json!({"mode": "suspend"})).imports("nightly"),
Case::new("proxmox_hardware_mapping_dir.a", "/cluster/mapping/dir/media").created(r#"name = "media"; map = [{ node = "$NODE"; path = "/mnt" }]; comment = "a""#, json!({"description": "a"})).updated(r#"name = "media"; map = [{ node = "$NODE"; path = "/srv" }]; comment = "b""#, json!({"description": "b", "map": ["node=$NODE,path=/srv"]})).drifts(json!({"description": "x", "map": ["node=$NODE,path=/opt"]})).imports("media"),
Case::new("proxmox_hardware_mapping_pci.a", "/cluster/mapping/pci/gpu").created(r#"name = "gpu"; map = [{ node = "$NODE"; id = "10de:2236"; path = "0000:01:00.0" }]; comment = "a""#, json!({"description": "a"})).updated(r#"name = "gpu"; map = [{ node = "second"; id = "10de:2236"; path = "0000:01:00.0" }]; mediated_devices = true"#, json!({"description": null, "mdev": "1", "map": ["node=second,id=10de:2236,path=0000:01:00.0"]})).drifts(json!({"mdev": "0", "map": ["node=$NODE,id=10de:2236,path=0000:01:00.0"]})).imports("gpu"),
Case::new("proxmox_hardware_mapping_usb.a", "/cluster/mapping/usb/stick").created(r#"name = "stick"; map = [{ node = "$NODE"; id = "1a86:7523" }]; comment = "a""#, json!({"description": "a"})).updated(r#"name = "stick"; map = [{ node = "$NODE"; id = "1a86:7523"; path = "1-2" }]; comment = "b""#, json!({"description": "b", "map": ["node=$NODE,id=1a86:7523,path=1-2"]})).drifts(json!({"description": "x", "map": ["node=$NODE,id=1a86:7523"]})).imports("stick"),
]);
    });
}

#[test]
fn what_needs_another_server_has_a_whole_life() {
    on_every_release(|lab| {
        lab.log_in_as_root();
        lab.make_vm(100, json!({"scsi0": "local-zfs:1"}));
        lifecycle::run(lab, &[
Case::new("proxmox_replication.a", "/cluster/replication/100-0").created(r#"id = "100-0"; type = "local"; target = "pve2"; rate = 5"#, json!({"target": "pve2", "rate": "5"})).updated(r#"id = "100-0"; type = "local"; target = "pve2"; schedule = "*/5""#, json!({"rate": null, "schedule": "*/5"})).drifts(json!({"schedule": "*/10"})).removed_by("DELETE", "/cluster/replication/100-0", json!({"force": "1"})).imports("100-0"),
Case::new("proxmox_metrics_server.a", "/cluster/metrics/server/graphs").created(r#"name = "graphs"; type = "graphite"; server = "a.test"; port = 1; graphite_path = "a""#, json!({"port": "1", "path": "a"})).updated(r#"name = "graphs"; type = "graphite"; server = "a.test"; port = 2"#, json!({"port": "2", "path": null})).drifts(json!({"server": "a.test", "port": "3"})).imports("graphs"),
Case::new("proxmox_acme_account.a", "/cluster/acme/account/default").created(r#"name = "default"; contact = "a@a.test"; directory = "https://acme.test/directory"; tos = "https://acme.test/tos""#, json!({"directory": "https://acme.test/directory"})).updated(r#"name = "default"; contact = "b@a.test"; directory = "https://acme.test/directory"; tos = "https://acme.test/tos""#, json!({"account": {"contact": ["mailto:b@a.test"]}})).drifts(json!({"contact": "x@a.test"})).imports("default"),
Case::new("proxmox_acme_dns_plugin.a", "/cluster/acme/plugins/dns").created(r#"plugin = "dns"; api = "cf"; data = { A = "b" }"#, json!({"api": "cf"})).updated(r#"plugin = "dns"; api = "cf"; data = { A = "c" }; validation_delay = 60"#, json!({"validation-delay": "60"})).drifts(json!({"validation-delay": "1"})).imports("dns"),
Case::new("proxmox_ceph_pool.a", "/nodes/pve1/ceph/pool").in_row(json!({"pool_name": "guests"})).created(r#"node_name = "pve1"; name = "guests"; size = 3"#, json!({"size": "3"})).updated(r#"node_name = "pve1"; name = "guests"; size = 2; min_size = 1"#, json!({"size": "2", "min_size": "1"})).drifts_by("PUT", "/nodes/pve1/ceph/pool/guests", json!({"size": "3"})).removed_by("DELETE", "/nodes/pve1/ceph/pool/guests", json!({})).imports("pve1/guests"),
]);
    });
}

#[test]
fn ha_groups_have_a_whole_life_on_8() {
    anywhere(&[Need::Disposable, Need::Release8], |lab, []| {
        lab.apply_fails(&resource("proxmox_harule", "a", RULE)).assert_says("Proxmox VE 9");
        lifecycle::run(
            lab,
            &[Case::new("proxmox_hagroup.a", "/cluster/ha/groups/front")
                .created(
                    r#"group = "front"; nodes = { "$NODE" = 2 }; comment = "a""#,
                    json!({"nodes": "$NODE:2", "comment": "a"}),
                )
                .updated(
                    r#"group = "front"; nodes = { "$NODE" = null }; restricted = true"#,
                    json!({"nodes": "$NODE", "comment": null, "restricted": "1"}),
                )
                .drifts(json!({"restricted": "0"}))
                .imports("front")],
        );
    });
}

#[test]
fn ha_rules_have_a_whole_life_on_9() {
    anywhere(&[Need::Disposable, Need::Release9], |lab, [id]| {
        lab.apply_fails(&resource("proxmox_hagroup", "a", "group = \"front\"; nodes = { $NODE = 1 }"))
            .assert_says("Proxmox VE 8");
        lab.make_vm(id, json!({}));
        lab.make(&format!("/cluster/ha/resources/vm:{id}"), json!({"sid": format!("vm:{id}"), "state": "stopped"}));
        lifecycle::run(lab, &[
Case::new("proxmox_harule.a", "/cluster/ha/rules/front").created(&format!(r#"rule = "front"; type = "node-affinity"; resources = ["vm:{id}"]; nodes = {{ $NODE = 2 }}; comment = "a""#), json!({"nodes": "$NODE:2", "comment": "a"})).updated(&format!(r#"rule = "front"; type = "node-affinity"; resources = ["vm:{id}"]; nodes = {{ $NODE = 1 }}; strict = true"#), json!({"nodes": "$NODE:1", "comment": null, "strict": "1"})).drifts(json!({"type": "node-affinity", "strict": "0"})).imports("front"),
]);
    });
}

#[test]
fn a_destroy_removes_the_options_that_the_configuration_set() {
    anywhere(&[Need::Disposable], |lab, []| {
        lab.api("PUT", "/cluster/options", json!({"language": "it"}));
        lab.undo_with("PUT", "/cluster/options", json!({"delete": "language"}));
        lab.apply(&resource("proxmox_cluster_options", "a", "keyboard = \"de\""));
        lab.destroy();
        assert!(lifecycle::has(&lab.get("/cluster/options"), &json!({"keyboard": null, "language": "it"})));
    });
}

#[test]
fn a_new_backup_job_must_name_its_guests() {
    scenario(|lab| {
        let job = |guests: &str| {
            resource(
                "proxmox_backup_job",
                "a",
                &format!("id = \"nightly\"; schedule = \"02:00\"; storage = \"local\"; {guests}"),
            )
        };
        lab.plan_fails(&job("all = false; vmid = []")).assert_says("The job has no guests");
        lab.apply(&job("all = false; vmid = [\"100\"]"));
        assert_eq!(lab.get("/cluster/backup/nightly")["vmid"], "100");
    });
}

#[test]
fn new_guests_follow_the_clusters_options() {
    anywhere(&[Need::Disposable, Need::Bridge], |lab, [_, lower, upper]| {
        let options = format!("mac_prefix = \"02:AB\"; next_id = {{ lower = {lower}; upper = {upper} }}");
        let guest = format!("{CARD}started = false; depends_on = [proxmox_cluster_options.a]");
        lab.apply(&(resource("proxmox_cluster_options", "a", &options) + &on_node(VM, "a", &guest)));
        let card = lab.guest(lower)["config"]["net0"].to_string();
        assert!(card.contains("virtio=02:AB:"), "{card}");
    });
}

#[test]
#[rustfmt::skip]
fn a_cpu_model_has_a_whole_life() {
    on_release(pve_sim::Release::V9_2, |lab| {
        lab.make_vm(100, json!({}));
        lifecycle::run(lab, &[
            Case::new("proxmox_custom_cpu_model.a", "/cluster/qemu/custom-cpu-models/common")
                .created(r#"id = "common"; reported_model = "kvm64"; flags = ["+aes", "-pcid"]; hidden = true; phys_bits = "host""#, json!({"flags": "+aes;-pcid", "hidden": 1, "phys-bits": "host"}))
                .updated(r#"id = "common"; reported_model = "EPYC"; level = 30; guest_phys_bits = 39; hv_vendor_id = "abc""#, json!({"flags": null, "hidden": null, "reported-model": "EPYC", "level": 30}))
                .drifts(json!({"level": 31})).imports("custom-common"),
            Case::new("proxmox_haresource.a", "/cluster/ha/resources/vm:100")
                .created(r#"resource_id = "vm:100"; state = "stopped"; auto_rebalance = false"#, json!({"auto-rebalance": 0}))
                .updated(r#"resource_id = "vm:100"; state = "stopped""#, json!({"auto-rebalance": null}))
                .imports("vm:100"),
        ]);
    });
}
