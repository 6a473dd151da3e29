//! The checks on users, tokens, roles, pools and ACL paths.

use pve_sim::Release;
use serde_json::json;

use crate::support::{Client, call, column, get, refusal, start, start_as};

#[test]
fn a_missing_user_fails_the_permission_check_of_all_but_root() {
    let sim = start();
    let client = Client::admin(&sim);
    for method in ["GET", "POST", "PUT", "DELETE"] {
        let answer = client.send(method, "/access/users/gone@pve/token/ci", "");
        assert_eq!(answer.outcome(), (403, "Permission check failed"));
    }
    for method in ["GET", "PUT", "DELETE"] {
        assert_eq!(client.send(method, "/access/users/gone@pve", "").outcome(), (500, "no such user ('gone@pve')"));
    }
    assert_eq!(refusal(&sim, "GET", "/access/users/gone@pve/token/ci", json!({})), "no such user ('gone@pve')");
    call(&sim, "DELETE", "/access/users/gone@pve", json!({}));
}

#[test]
fn rights_on_one_group_reach_only_its_members() {
    let sim = start();
    call(&sim, "POST", "/access/groups", json!({"groupid": "ops"}));
    call(&sim, "POST", "/access/users", json!({"userid": "other@pve"}));
    let grants = json!({"/access/groups/ops": ["User.Modify"], "/access/realm/pve": ["Realm.AllocateUser"]});
    let client = Client::limited(&sim, grants);
    let create = |form| client.send("POST", "/access/users", form);
    assert_eq!(create("userid=a@pve").phrase, "Permission check failed (/access/groups, User.Modify)");
    assert_eq!(
        create("userid=a@pam&groups=ops").phrase,
        "Permission check failed (/access/realm/pam, Realm.AllocateUser)"
    );
    assert_eq!(create("userid=a@pve&groups=ops").status, 200);
    assert_eq!(client.get("/access/users/a@pve").status, 200);
    assert_eq!(client.get("/access/users/other@pve").outcome(), (403, "Permission check failed"));
}

#[test]
fn acl_paths_are_normalized_and_must_have_a_known_shape() {
    let sim = start();
    let grant = |path: &str| json!({"path": path, "roles": "PVEAuditor", "users": "root@pam"});
    for path in ["/storage/", "vms//100", "/pool/a/b/c", "/sdn/zones/z/v/10", "/sdn/fabrics"] {
        call(&sim, "PUT", "/access/acl", grant(path));
    }
    assert_eq!(column(&get(&sim, "/access/acl"), "path")[..2], ["/storage", "/vms/100"]);
    for path in ["/nope", "/vms/99", "/pool/a/b/c/d", "/nodes/a b", "", "/sdn/route-maps"] {
        assert!(refusal(&sim, "PUT", "/access/acl", grant(path)).ends_with(&format!("invalid ACL path '{path}'")));
    }
    call(&sim, "PUT", "/access/acl", json!({"path": "/nope", "roles": "PVEAuditor", "users": "root@pam", "delete": 1}));
    call(&start_as(Release::V9_2), "PUT", "/access/acl", grant("/sdn/route-maps"));
}

#[test]
fn an_allocator_grants_only_what_it_holds() {
    let sim = start();
    let client = Client::limited(&sim, json!({"/vms/100": ["VM.Allocate", "PVETemplateUser"]}));
    let grant = |role| client.send("PUT", "/access/acl", format!("path=/vms/100&users=root@pam&roles={role}"));
    assert_eq!(grant("PVETemplateUser").status, 200);
    assert!(grant("PVEVMAdmin").body.contains("or superset of privileges"));
    assert!(grant("NoAccess").body.contains("requires 'Permissions.Modify'"));
}

#[test]
fn version_8_keeps_a_token_comment_and_takes_a_pool_that_starts_with_a_digit() {
    for (release, comment, is_refused) in [(Release::V8_4, Some("old"), false), (Release::V9_1, None, true)] {
        let (sim, token) = (start_as(release), "/access/users/root@pam/token/ci");
        let made = call(&sim, "POST", token, json!({"comment": "old", "expire": 0}));
        assert_eq!(made["info"], json!({"comment": "old", "expire": "0", "privsep": 1}));
        call(&sim, "PUT", token, json!({"comment": ""}));
        assert_eq!(get(&sim, token)["comment"].as_str(), comment);
        assert_eq!(sim.call("POST", "/pools", json!({"poolid": "1a"})).is_err(), is_refused);
    }
}
