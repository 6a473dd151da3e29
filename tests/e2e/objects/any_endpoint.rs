//! `proxmox_api_object` on what has no type, and `proxmox_api`.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

const OBJECT: &str = "proxmox_api_object";

#[test]
#[rustfmt::skip]
fn seven_families_have_a_whole_life() {
    anywhere_on_every_release(&[Need::Disposable], |lab, []| {
        lab.make("/access/domains/corp", json!({"realm": "corp", "type": "ldap", "server1": "a.test", "base_dn": "dc=a", "user_attr": "uid"}));
        lifecycle::run(lab, &[
            Case::new("proxmox_api_object.sync", "/cluster/jobs/realm-sync/nightly")
                .created(r#"collection = "/cluster/jobs/realm-sync"; name_key = "id"; body = { id = "nightly"; realm = "corp"; schedule = "02:00"; scope = "both"; comment = "a" }"#, json!({"realm": "corp", "comment": "a"}))
                .updated(r#"collection = "/cluster/jobs/realm-sync"; name_key = "id"; body = { id = "nightly"; realm = "corp"; schedule = "02:00"; scope = "users"; enabled = false }"#, json!({"scope": "users", "comment": null, "enabled": 0}))
                .drifts(json!({"schedule": "03:00"})).imports("/cluster/jobs/realm-sync/nightly"),
            Case::new("proxmox_api_object.isis", "/cluster/sdn/controllers/isisa")
                .created(r#"collection = "/cluster/sdn/controllers"; name_key = "controller"; body = { controller = "isisa"; type = "isis"; node = "$NODE"; isis-domain = "a"; isis-ifaces = "eno1"; isis-net = "49.0001.0000.0000.0001.00"; loopback = "lo" }"#, json!({"isis-domain": "a", "loopback": "lo"}))
                .updated(r#"collection = "/cluster/sdn/controllers"; name_key = "controller"; body = { controller = "isisa"; type = "isis"; node = "$NODE"; isis-domain = "b"; isis-ifaces = "eno1"; isis-net = "49.0001.0000.0000.0001.00" }"#, json!({"isis-domain": "b", "loopback": null}))
                .drifts(json!({"isis-domain": "x"})).imports("/cluster/sdn/controllers/isisa"),
            Case::new("proxmox_api_object.faucet", "/cluster/sdn/controllers/tap")
                .created(r#"collection = "/cluster/sdn/controllers"; name_key = "controller"; body = { controller = "tap"; type = "faucet" }"#, json!({"type": "faucet"}))
                .imports("/cluster/sdn/controllers/tap"),
            Case::new("proxmox_api_object.direct", "/storage/direct")
                .created(r#"collection = "/storage"; name_key = "storage"; body = { storage = "direct"; type = "iscsidirect"; portal = "127.0.0.9"; target = "iqn.2005-10.test.a:b"; disable = true; nodes = "$NODE" }"#, json!({"type": "iscsidirect", "nodes": "$NODE"}))
                .updated(r#"collection = "/storage"; name_key = "storage"; body = { storage = "direct"; type = "iscsidirect"; portal = "127.0.0.9"; target = "iqn.2005-10.test.a:b"; disable = true; content = "none" }"#, json!({"nodes": null, "content": "none"}))
                .drifts(json!({"content": "images"})).imports("/storage/direct"),
            Case::new("proxmox_api_object.style", "/cluster/options")
                .created(r#"path = "/cluster/options"; body = { tag-style = { shape = "full"; case-sensitive = true }; registered-tags = "b;a" }"#, json!({"tag-style": {"shape": "full", "case-sensitive": 1}}))
                .updated(r#"path = "/cluster/options"; body = { tag-style = { shape = "dense" } }"#, json!({"tag-style": {"shape": "dense"}, "registered-tags": null}))
                .drifts(json!({"tag-style": "shape=none"})).remains(json!({"tag-style": null})),
            Case::new("proxmox_api_object.wake", "/nodes/$NODE/config")
                .created(r#"path = "/nodes/$NODE/config"; body = { wakeonlan = "02:00:00:00:00:01"; startall-onboot-delay = 5 }"#, json!({"startall-onboot-delay": 5}))
                .updated(r#"path = "/nodes/$NODE/config"; body = { wakeonlan = "02:00:00:00:00:02" }"#, json!({"wakeonlan": "02:00:00:00:00:02", "startall-onboot-delay": null}))
                .drifts(json!({"wakeonlan": "02:00:00:00:00:03"})).remains(json!({"wakeonlan": null})),
            Case::new("proxmox_api_object.realm", "/access/domains/pve")
                .created(r#"path = "/access/domains/pve"; reset_on_destroy = false; body = { comment = "a" }"#, json!({"comment": "a"}))
                .updated(r#"path = "/access/domains/pve"; reset_on_destroy = false; body = { comment = "b" }"#, json!({"comment": "b"}))
                .drifts(json!({"comment": "x"})).remains(json!({"comment": "b"})),
        ]);
    });
}

#[test]
#[rustfmt::skip]
fn four_families_that_need_other_servers_have_a_whole_life() {
    on_every_release(|lab| {
        lifecycle::run(lab, &[
            Case::new("proxmox_api_object.esxi", "/storage/old")
                .created(r#"collection = "/storage"; name_key = "storage"; secrets = { password = "secret" }; body = { storage = "old"; type = "esxi"; server = "a.test"; username = "a"; skip-cert-verification = true }"#, json!({"type": "esxi", "skip-cert-verification": 1}))
                .updated(r#"collection = "/storage"; name_key = "storage"; secrets = { password = "secret" }; body = { storage = "old"; type = "esxi"; server = "a.test"; username = "b" }"#, json!({"username": "b", "skip-cert-verification": null}))
                .drifts(json!({"username": "x"})).imports("/storage/old").updates_after_import(),
            Case::new("proxmox_api_object.mgr", "/nodes/pve2/ceph/mgr")
                .created(r#"collection = "/nodes/pve2/ceph/mgr"; name_key = "id"; body = { id = "pve2" }"#, json!({"host": "pve2"}))
                .in_row(json!({"name": "pve2"})).removed_by("DELETE", "/nodes/pve2/ceph/mgr/pve2", json!({})),
            Case::new("proxmox_api_object.mon", "/nodes/pve2/ceph/mon")
                .created(r#"collection = "/nodes/pve2/ceph/mon"; name_key = "monid"; body = { monid = "pve2" }"#, json!({"host": "pve2"}))
                .in_row(json!({"name": "pve2"})).removed_by("DELETE", "/nodes/pve2/ceph/mon/pve2", json!({})),
            Case::new("proxmox_api_object.flag", "/cluster/ceph/flags/noout")
                .created(r#"path = "/cluster/ceph/flags/noout"; reset_on_destroy = false; body = { value = false }"#, json!(0))
                .updated(r#"path = "/cluster/ceph/flags/noout"; reset_on_destroy = false; body = { value = true }"#, json!(1))
                .drifts(json!({"value": 0})).remains(json!(1)),
        ]);
    });
}

fn gotify(name: &str, rest: &str) -> String {
    let address = "collection = \"/cluster/notifications/endpoints/gotify\"; name_key = \"name\"";
    resource(OBJECT, "a", &format!("{address}; body = {{ name = \"{name}\"; server = \"https://a.test\" }}; {rest}"))
}

#[test]
fn a_write_only_secret_is_sent_by_its_version_and_kept_nowhere() {
    on_recent_clis(|lab| {
        lab.set_env("TF_LOG_PROVIDER", Some("debug"));
        for (version, token, held) in
            [(1, "first-secret", "first-secret"), (1, "unsent", "first-secret"), (2, "second-secret", "second-secret")]
        {
            let run = lab.apply(&gotify(
                "ops",
                &format!("secrets_wo = {{ token = \"{token}\" }}; secrets_wo_version = {version}"),
            ));
            assert_eq!(lab.control("GET", "secrets", json!(null))["notifications/ops/token"], held);
            assert!(![run.text, run.log, lab.state_file().to_string()].concat().contains(token));
        }
    });
}

#[test]
fn it_adopts_nothing_survives_a_lost_reply_and_is_replaced_for_a_new_name() {
    scenario(|lab| {
        let (all, token) = ("/cluster/notifications/endpoints/gotify", "secrets = { token = \"secret\" }");
        lab.api("POST", all, json!({"name": "theirs", "server": "https://b.test", "token": "t"}));
        lab.apply_fails(&gotify("theirs", token)).assert_says("theirs already exists");
        lab.fault(json!({"method": "POST", "path": all, "effect": "cut", "after": true}));
        lab.apply(&gotify("ops", token));
        lab.apply(&gotify("other", token)).assert_says("must be replaced");
        let fixed = gotify("other", &format!("{token}; replace_on = [\"server\"]")).replace("a.test", "c.test");
        lab.apply(&fixed).assert_says("must be replaced");
        assert!(lifecycle::has(
            &lab.get(all),
            &json!([{"name": "other", "server": "https://c.test"}, {"server": "https://b.test"}])
        ));
    });
}

#[test]
fn what_has_a_guard_is_refused_and_its_type_named() {
    scenario(|lab| {
        let member = |collection: &str, name: &str| {
            format!("collection = \"{collection}\"; name_key = \"n\"; body = {{ n = \"{name}\" }}")
        };
        let settings = |path: &str| format!("path = \"{path}\"; body = {{ a = 1 }}");
        let cases = [
            (settings("/nodes/pve1/qemu/100/config"), "`extra_config`"),
            (settings("/api2/json/nodes/pve1/lxc/100/config/"), "`extra_config`"),
            (member("/nodes/pve1/storage/local/content", "a"), "`proxmox_disk`"),
            (member("/nodes/pve1/disks/lvm", "a"), "`proxmox_node_disk_lvm`"),
            (member("/nodes/pve1", "network"), "`proxmox_network_linux_bridge`"),
            (member("/nodes/pve1", "qemu/100"), "That value has no `/`"),
            (settings("/cluster/../nodes/pve1/qemu/100/config"), "no `..`"),
            (settings("/cluster/sdn"), "`proxmox_sdn_applier`"),
        ];
        for (body, advice) in cases {
            lab.plan_fails(&resource(OBJECT, "a", &body)).assert_says(advice);
        }
        lab.assert_no_writes();
    });
}

#[test]
fn the_data_source_keeps_the_types_of_the_json() {
    anywhere_on_every_cli(&[], |lab, []| {
        let read =
            "data \"proxmox_api\" \"a\" {\npath = \"/nodes/$NODE/storage\"\nquery = { storage = \"$STORAGE\" }\n}\n";
        lab.apply(&format!(
            "{read}output \"a\" {{ value = [for row in data.proxmox_api.a.result : [row.storage, row.enabled]] }}"
        ));
        assert_eq!(lab.state_file()["outputs"]["a"]["value"], json!([[fill("$STORAGE"), 1]]));
    });
}
