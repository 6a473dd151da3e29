//! Users, groups, roles, tokens, grants, realms and pools.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn every_resource_has_a_whole_life() {
    anywhere_on_every_release(&[Need::Disposable], |lab, []| {
        lifecycle::run(lab, &[
Case::new("proxmox_virtual_environment_role.a", "/access/roles/Ops").created(r#"role_id = "Ops"; privileges = ["VM.Audit"]"#, json!({"VM.Audit": "1"})).updated(r#"role_id = "Ops"; privileges = ["VM.Console"]"#, json!({"VM.Audit": null, "VM.Console": "1"})).drifts(json!({"privs": "VM.Clone"})).imports("Ops"),
Case::new("proxmox_virtual_environment_group.a", "/access/groups/ops").created(r#"group_id = "ops"; comment = "a""#, json!({"comment": "a"})).updated(r#"group_id = "ops"; comment = "b""#, json!({"comment": "b"})).drifts(json!({"comment": "x"})).imports("ops"),
Case::new("proxmox_virtual_environment_user.a", "/access/users/a@pve").created(r#"user_id = "a@pve"; email = "a@a.test"; first_name = "A"; groups = [proxmox_virtual_environment_group.a.id]"#, json!({"email": "a@a.test", "firstname": "A", "enable": "1"})).updated(r#"user_id = "a@pve"; email = "b@a.test"; enabled = false; expiration_date = "2040-01-01T00:00:00Z""#, json!({"email": "b@a.test", "firstname": null, "enable": "0", "expire": "2208988800"})).drifts(json!({"enable": "1"})).imports("a@pve"),
Case::new("proxmox_user_token.a", "/access/users/a@pve/token/ci").created(r#"user_id = proxmox_virtual_environment_user.a.id; token_name = "ci"; comment = "a""#, json!({"comment": "a", "privsep": "1"})).updated(r#"user_id = proxmox_virtual_environment_user.a.id; token_name = "ci"; comment = "b"; privileges_separation = false"#, json!({"comment": "b", "privsep": "0"})).drifts(json!({"comment": "x"})).imports("a@pve!ci"),
Case::new("proxmox_acl.a", "/access/acl").in_row(json!({"ugid": "ops"})).created(r#"path = "/vms"; role_id = proxmox_virtual_environment_role.a.id; group_id = proxmox_virtual_environment_group.a.id"#, json!({"roleid": "Ops", "propagate": "1"})).updated(r#"path = "/vms"; role_id = proxmox_virtual_environment_role.a.id; group_id = proxmox_virtual_environment_group.a.id; propagate = false"#, json!({"propagate": "0"})).drifts(json!({"path": "/vms", "roles": "Ops", "groups": "ops", "propagate": "1"})).removed_by("PUT", "/access/acl", json!({"path": "/vms", "roles": "Ops", "groups": "ops", "delete": "1"})).imports("/vms?ops?Ops"),
Case::new("proxmox_realm_ldap.a", "/access/domains/corp").created(r#"realm = "corp"; server1 = "a.test"; base_dn = "dc=a"; port = 1"#, json!({"server1": "a.test", "port": "1"})).updated(r#"realm = "corp"; server1 = "b.test"; base_dn = "dc=a""#, json!({"server1": "b.test", "port": null})).drifts(json!({"server1": "x.test"})).imports("corp"),
Case::new("proxmox_realm_openid.a", "/access/domains/sso").created(r#"realm = "sso"; issuer_url = "https://a.test"; client_id = "a"; comment = "a""#, json!({"client-id": "a", "comment": "a"})).updated(r#"realm = "sso"; issuer_url = "https://a.test"; client_id = "b""#, json!({"client-id": "b", "comment": null})).drifts(json!({"client-id": "x"})).imports("sso"),
Case::new("proxmox_virtual_environment_pool.a", "/pools/lab").created(r#"pool_id = "lab"; comment = "a""#, json!({"comment": "a"})).updated(r#"pool_id = "lab"; comment = "b""#, json!({"comment": "b"})).drifts(json!({"comment": "x"})).imports("lab"),
]);
    });
}

#[test]
fn a_token_keeps_its_secret_and_a_user_the_grants_made_elsewhere() {
    anywhere(&[Need::Disposable], |lab, []| {
        let user = "user_id = proxmox_virtual_environment_user.a.id";
        let hcl = |comment: &str| {
            resource("proxmox_virtual_environment_user", "a", &format!("user_id = \"ci@pve\"; comment = \"{comment}\""))
                + &resource("proxmox_acl", "a", &format!("{user}; path = \"/vms\"; role_id = \"PVEAuditor\""))
                + &resource("proxmox_user_token", "a", &format!("{user}; token_name = \"ci\"; comment = \"{comment}\""))
        };
        lab.apply(&hcl("a"));
        let before = (lab.state("proxmox_user_token.a")["value"].clone(), lab.get("/access/acl"));
        lab.apply(&hcl("b")).assert_silent_on("known after apply");
        assert_eq!((lab.state("proxmox_user_token.a")["value"].clone(), lab.get("/access/acl")), before);
    });
}

#[test]
fn a_pool_member_and_a_realm_sync_have_a_whole_life() {
    on_every_release(|lab| {
        lab.api("POST", "/pools", json!({"poolid": "lab"}));
        lab.api(
            "POST",
            "/access/domains",
            json!({"realm": "corp", "type": "ldap", "server1": "a.test", "base_dn": "dc=a", "user_attr": "uid"}),
        );
        let hcl = |storage: &str, scope: &str| {
            resource("proxmox_pool_membership", "a", &format!("pool_id = \"lab\"; storage_id = \"{storage}\""))
                + &resource(
                    "proxmox_realm_sync",
                    "a",
                    &format!("realm = \"corp\"; scope = \"{scope}\"; enable_new = true"),
                )
        };
        let members = || lab.get("/pools/lab")["members"].clone();
        lab.apply(&hcl("local", "users"));
        lab.apply(&hcl("shared", "both"));
        assert_eq!(lab.count("POST", "corp/sync"), 2);
        lab.api("PUT", "/pools/lab", json!({"storage": "shared", "delete": 1}));
        lab.apply_again();
        assert_eq!(members()[0]["storage"], "shared");
        lab.reimport("proxmox_pool_membership.a", "lab/storage/shared");
        lab.destroy();
        assert_eq!(members(), json!([]));
    });
}

#[test]
#[rustfmt::skip]
fn an_active_directory_realm_has_a_whole_life() {
    anywhere_on_every_release(&[Need::Disposable], |lab, []| {
        lifecycle::run(lab, &[
            Case::new("proxmox_realm_ad.a", "/access/domains/office")
                .created(r#"realm = "office"; domain = "a.test"; server1 = "dc.a.test"; port = 389"#, json!({"type": "ad", "domain": "a.test", "port": 389}))
                .updated(r#"realm = "office"; domain = "b.test"; server1 = "dc.a.test"; base_dn = "dc=b""#, json!({"domain": "b.test", "port": null, "base_dn": "dc=b"}))
                .drifts(json!({"domain": "x.test"})).imports("office"),
        ]);
    });
}
