//! What each of Proxmox's files does to free text.

use pve_sim::Sim;
use serde_json::{Value, json};

use crate::support::{call, get, refusal, start};

/// Sets `key` of an object to each text in turn, and expects to read the value beside it.
#[track_caller]
fn assert_stored(sim: &Sim, path: &str, mut params: Value, key: &str, cases: &[(&str, Option<&str>)]) {
    for (sent, stored) in cases {
        params[key] = json!(sent);
        call(sim, "PUT", path, params.clone());
        assert_eq!(get(sim, path)[key].as_str(), *stored, "{key} of {path}, sent as {sent:?}");
    }
}

const ESCAPED: &[(&str, Option<&str>)] = &[
    ("Zürich: 50%25 東京", Some("Zürich: 50%25 東京")),
    (" pad ", Some("pad")),
    ("\ttab", Some("\ttab")),
    ("0", None),
];
const UNESCAPED: &[(&str, Option<&str>)] =
    &[("Zürich %41", Some("Zürich %41")), ("ü→", Some("Ã¼â\u{86}\u{92}")), ("\t pad\u{a0} ", Some("pad\u{a0}"))];

#[test]
fn the_user_file_keeps_unicode_and_drops_padding_and_zero() {
    let sim = start();
    call(&sim, "POST", "/access/users", json!({"userid": "u@pve"}));
    call(&sim, "POST", "/access/users/u@pve/token/ci", json!({}));
    call(&sim, "POST", "/access/groups", json!({"groupid": "g"}));
    call(&sim, "POST", "/pools", json!({"poolid": "p"}));
    for path in ["/access/users/u@pve", "/access/users/u@pve/token/ci", "/access/groups/g", "/pools/p"] {
        assert_stored(&sim, path, json!({}), "comment", ESCAPED);
        assert_stored(&sim, path, json!({}), "comment", &[("a\nb", Some("a\nb")), (" 0 ", None)]);
    }
    assert_stored(&sim, "/access/users/u@pve", json!({}), "firstname", ESCAPED);
}

#[test]
fn realms_and_backup_jobs_escape_only_their_comments() {
    let sim = start();
    let realm = json!({"realm": "corp", "type": "ldap", "server1": "ldap", "base_dn": "dc=a", "user_attr": "uid"});
    call(&sim, "POST", "/access/domains", realm);
    call(&sim, "POST", "/cluster/backup", json!({"id": "job", "schedule": "02:30", "all": true}));
    let storage = json!({"storage": "local"});
    assert_stored(&sim, "/access/domains/corp", json!({}), "comment", ESCAPED);
    assert_stored(&sim, "/access/domains/corp", json!({}), "filter", UNESCAPED);
    assert_stored(&sim, "/cluster/backup/job", json!({}), "comment", ESCAPED);
    assert_stored(&sim, "/cluster/backup/job", storage, "notes-template", UNESCAPED);
    let options = [
        ("scope=users,enable-new=yes", Some("enable-new=1,scope=users")),
        ("purge=1,full=1", Some("remove-vanished=entry;properties;acl")),
    ];
    assert_stored(&sim, "/access/domains/corp", json!({}), "sync-defaults-options", &options);
}

#[test]
fn one_wide_character_garbles_its_whole_file_and_no_other() {
    let sim = start();
    let mapping = |id, text| json!({"id": id, "description": text, "map": ["node=pve1,id=1a86:7523"]});
    call(&sim, "POST", "/cluster/mapping/usb", mapping("old", "Zürich"));
    call(
        &sim,
        "POST",
        "/cluster/mapping/dir",
        json!({"id": "old", "description": "Zürich", "map": "node=pve1,path=/a"}),
    );
    call(&sim, "POST", "/cluster/mapping/usb", mapping("zero", "0"));
    call(&sim, "POST", "/cluster/mapping/usb", mapping("new", "→"));
    let read = |path| get(&sim, &format!("/cluster/mapping/{path}"))["description"].take();
    assert_eq!(["usb/old", "usb/new", "usb/zero", "dir/old"].map(read), ["ZÃ¼rich", "â\u{86}\u{92}", "0", "Zürich"]);
}

#[test]
fn ha_resources_store_bytes_and_ha_rules_decode_what_they_are_sent() {
    let sim = start();
    call(&sim, "POST", "/nodes/pve1/qemu", json!({"vmid": 100}));
    call(&sim, "POST", "/cluster/ha/resources", json!({"sid": "vm:100", "state": "ignored"}));
    assert_stored(&sim, "/cluster/ha/resources/vm:100", json!({}), "comment", UNESCAPED);
    assert_stored(&sim, "/cluster/ha/resources/vm:100", json!({}), "comment", &[("0", None)]);
    let mut rule = json!({"rule": "near", "type": "node-affinity", "resources": "vm:100", "nodes": "pve1"});
    call(&sim, "POST", "/cluster/ha/rules", rule.clone());
    let cases = [("Zürich", Some("Z\u{fffd}rich")), ("%E6%9D%B1 50%25", Some("東 50%")), ("0", None)];
    assert_stored(&sim, "/cluster/ha/rules/near", rule.clone(), "comment", &cases);
    rule["comment"] = json!("東");
    assert!(refusal(&sim, "PUT", "/cluster/ha/rules/near", rule).contains("Wide character"));
}

#[test]
fn descriptions_are_comment_lines() {
    let sim = start();
    call(&sim, "POST", "/nodes/pve1/qemu", json!({"vmid": 100}));
    let text = " 東 \r\n50% \n\n";
    for (path, stored) in [
        ("/nodes/pve1/qemu/100/config", " 東 \r\n50%"),
        ("/nodes/pve1/config", " 東 \r\n50%\n"),
        ("/cluster/options", " 東 \r\n50% \n"),
    ] {
        let nothing = (path == "/cluster/options").then_some("");
        assert_stored(&sim, path, json!({}), "description", &[(text, Some(stored)), ("0", nothing)]);
    }
}

#[test]
fn firewall_comments_are_one_trimmed_line_of_unicode() {
    let sim = start();
    call(&sim, "POST", "/cluster/firewall/rules", json!({"type": "in", "action": "ACCEPT"}));
    call(&sim, "POST", "/cluster/firewall/aliases", json!({"name": "lan", "cidr": "10.0.0.0/8"}));
    let cases = [(" 東京 # à\t", Some("東京 # à")), ("one\ntwo", Some("one")), ("-", Some("-")), ("0", None)];
    assert_stored(&sim, "/cluster/firewall/aliases/lan", json!({"cidr": "10.0.0.0/8"}), "comment", &cases);
    let cases = [cases[0], cases[1], ("-", None), cases[3]];
    assert_stored(&sim, "/cluster/firewall/rules/0", json!({}), "comment", &cases);
}
