//! Secrets stay out of logs and diagnostics, and the write-only ones out of plans and state.

use base64::prelude::*;
use serde_json::json;

use crate::examples;
use crate::harness::hcl::*;
use crate::harness::*;

const MARKER: &str = "MARKER-s3cret";

#[test]
fn no_secret_reaches_a_log_or_a_diagnostic() {
    scenario(|lab| {
        examples::prepare(lab);
        lab.add_images();
        let password = lab.control(
            "POST",
            "users",
            json!({"user": "ci@pve", "password": MARKER, "grants": {"/": ["Administrator"]}}),
        );
        assert_eq!(password["password"], MARKER);
        lab.control("PUT", "ssh/users/root", json!({"password": MARKER}));
        let ssh = format!("ssh {{\nusername = \"root\"\npassword = local.s\n{}}}", lab.ssh_nodes());
        lab.provider(&format!("username = \"ci@pve\"\npassword = local.s\nheaders = {{ X-Key = local.s }}\n{ssh}"));
        lab.file("marker.tf", format!("locals {{\ns = \"{MARKER}\"\n}}"));
        let account = "initialization { user_account { password = local.s } }";
        let hcl = [
            vm(100, account),
            container(200, account),
            snippet("a", "\"a\""),
            resource("proxmox_virtual_environment_user", "a", r#"user_id = "a@pve"; password = local.s"#),
            resource("proxmox_user_token", "a", r#"user_id = "ci@pve"; token_name = "aa""#),
            resource(
                "proxmox_realm_ldap",
                "a",
                r#"realm = "aa"; server1 = "a.test"; base_dn = "dc=a"; bind_dn = "cn=a"; bind_password = local.s"#,
            ),
            resource(
                "proxmox_realm_openid",
                "a",
                r#"realm = "bb"; issuer_url = "https://a.test"; client_id = "a"; client_key = local.s"#,
            ),
            resource(
                "proxmox_storage_cifs",
                "a",
                r#"id = "aa"; server = "a.test"; share = "a"; username = "a"; password = local.s"#,
            ),
            resource(
                "proxmox_storage_pbs",
                "a",
                r#"id = "bb"; server = "a.test"; datastore = "a"; username = "a@pbs"; password = local.s"#,
            ),
            resource(
                "proxmox_metrics_server",
                "a",
                r#"name = "aa"; type = "influxdb"; server = "a.test"; port = 1; influx_db_proto = "https"; influx_token = local.s"#,
            ),
            resource(
                "proxmox_acme_dns_plugin",
                "a",
                r#"plugin = "aa"; api = "cf"; data = { CF_Token = sensitive(local.s) }"#,
            ),
            on_node(
                "proxmox_virtual_environment_certificate",
                "a",
                r#"certificate = file("pve3.crt"); private_key = file("pve3.key")"#,
            ),
        ];
        let key = std::fs::read_to_string(lab.path("pve3.key")).unwrap();
        lab.set_env("TF_LOG_PROVIDER", Some("trace"));
        let rule = lab.fault(
            json!({"method": "POST", "effect": "error", "message": "refused", "path": "/*/*", "skip": 2, "times": 0}),
        );
        let failed = lab.apply_fails(&hcl.concat());
        lab.control("DELETE", &rule, json!(null));
        let applied = lab.apply_again();
        let token = lab.state("proxmox_user_token.a")["value"].as_str().unwrap().split_once('=').unwrap().1.to_owned();
        let api_token = password["token"].as_str().unwrap();
        lab.set_env("PROXMOX_VE_API_TOKEN", Some(api_token));
        let by_token = lab.run(&["plan"]).expect(0);
        assert!(lab.sim.requests().iter().any(|request| request.caller == "ci@pve!sim"));
        lab.set_env("PROXMOX_VE_API_TOKEN", None);
        for run in [failed, applied, by_token, lab.destroy()] {
            assert!(run.log.contains("/nodes/pve1/"), "the provider's log is missing");
            for secret in
                [MARKER, key.lines().nth(1).unwrap(), &token, api_token.split_once('=').unwrap().1, "PVE:ci@pve:"]
            {
                assert!(!run.log.contains(secret) && !run.text.contains(secret), "{secret} in:\n{}", run.text);
            }
        }
    });
}

#[test]
fn write_only_passwords_reach_proxmox_and_no_file() {
    on_recent_clis(|lab| {
        lab.log_in_as_root();
        lab.add_images();
        for version in 1..=2 {
            let (password, secret) =
                (format!("{MARKER}-{version}"), format!("password_wo = var.s; password_wo_version = {version}"));
            lab.set_env("TF_VAR_s", Some(&password));
            let account = format!("initialization {{ user_account {{ {secret} }} }}");
            let user = resource("proxmox_virtual_environment_user", "a", &format!("user_id = \"a@pve\"; {secret}"));
            lab.write(
                &(spread("variable \"s\" { ephemeral = true }")
                    + &vm(100, &account)
                    + &container(200, &account)
                    + &user),
            );
            lab.run(&["plan", "-out=saved"]).expect(0);
            lab.run(&["show", "-json", "saved"]).expect(0).assert_silent_on(MARKER);
            lab.run(&["apply", "saved"]).expect(0);
            assert!(!lab.state_file().to_string().contains(MARKER));
            assert!(lab.has_password(100, &password) && lab.has_password(200, &password));
            lab.api("POST", "/access/ticket", json!({"username": "a@pve", "password": password}));
        }
    });
}

#[test]
fn an_ephemeral_token_works_during_the_run_and_is_gone_after_it() {
    on_recent_clis(|lab| {
        lab.control("POST", "users", json!({"user": "ci@pve", "grants": {"/": ["Administrator"]}}));
        let tokens = || lab.get("/access/users/ci@pve/token");
        let before = tokens();
        let (_, example) = examples::of_kind("ephemeral-resources").remove(0);
        lab.apply(&(example + &vm(100, "provider = proxmox.ci")));
        assert!(
            lab.writes().iter().any(|write| write.path == "/nodes/pve1/qemu" && write.caller.starts_with("ci@pve!"))
        );
        assert_eq!(tokens(), before);
        assert!(!lab.state_file().to_string().contains("ci@pve!"));
    });
}

#[test]
fn a_write_only_secret_that_proxmox_gives_back_enters_no_state() {
    on_recent_clis(|lab| {
        let realm = |secret: &str| {
            let body = format!("realm = \"aa\"; issuer_url = \"https://a.test\"; client_id = \"a\"; {secret}");
            resource("proxmox_realm_openid", "a", &body)
        };
        lab.apply(&realm(&format!("client_key_wo = \"{MARKER}\"; client_key_wo_version = 1")));
        lab.run(&["state", "rm", "proxmox_realm_openid.a"]).expect(0);
        lab.run(&["import", "proxmox_realm_openid.a", "aa"]).expect(0);
        lab.apply_again();
        assert!(!lab.state_file().to_string().contains(MARKER));

        lab.apply(&realm(""));
        lab.apply_again();
        assert!(!lab.state_file().to_string().contains(MARKER));
        assert_eq!(lab.get("/access/domains/aa")["client-key"], MARKER);

        lab.apply(&realm("client_key = \"plain\""));
        assert_eq!(lab.state("proxmox_realm_openid.a")["client_key"], "plain");
    });
}

#[test]
fn a_password_that_a_container_will_not_take_is_warned_of() {
    on_recent_clis(|lab| {
        lab.add_images();
        let with = |secret: &str| container(200, &format!("initialization {{ user_account {{ {secret} }} }}"));
        let warning = "The container keeps its password";
        lab.apply(&with("password_wo = \"first\"; password_wo_version = 1")).assert_silent_on(warning);
        lab.apply(&with("password = \"second\"")).assert_says(warning);
        lab.apply(&with("password_wo = \"third\"; password_wo_version = 1")).assert_says(warning);
        assert!(lab.has_password(200, "first"));
    });
}

#[test]
fn a_failed_download_shows_no_secret_of_its_url() {
    scenario(|lab| {
        let url = format!("https://user:{MARKER}@files.test/a.iso?signature={MARKER}");
        lab.control("POST", "urls", json!({"url": url, "status": 404}));
        lab.file("url", &url);
        let body = r#"datastore_id = "local"; content_type = "iso"; file_name = "a.iso"; url = sensitive(file("url"))"#;
        lab.apply_fails(&on_node("proxmox_download_file", "a", body))
            .assert_says("files.test")
            .assert_silent_on(MARKER);
        lab.write("");
    });
}

#[test]
fn cloud_inits_password_is_masked_in_the_state_and_still_changes() {
    scenario(|lab| {
        let with = |password: &str, rest: &str| {
            vm(
                100,
                &format!(
                    "started = false; initialization {{ user_account {{ username = \"a\"; password = {password} }} }}; {rest}"
                ),
            )
        };
        let assert_in_force = |password: &str| {
            assert_eq!(
                lab.control("POST", "guests/100/check-password", json!({"password": password}))["matches"],
                true
            );
            let (_, instance) = lab.instances().remove(0);
            assert_eq!(instance["attributes"]["initialization"][0]["user_account"][0]["password"], "**********");
            let private = BASE64_STANDARD.decode(instance["private"].as_str().unwrap()).unwrap();
            assert!(!format!("{instance}{}", String::from_utf8_lossy(&private)).contains("MARKER"));
        };
        lab.apply(&with("\"MARKER-1\"", ""));
        assert_in_force("MARKER-1");
        lab.apply(&with("\"MARKER-2\"", "name = \"a\"; lifecycle { ignore_changes = [initialization] }"));
        assert_in_force("MARKER-1");
        assert_eq!(lab.plan_of(&with("\"MARKER-1\"", "name = \"a\"")).code, 0);

        lab.control(
            "POST",
            "faults",
            json!({"path": "*/config", "params": {"cipassword": "*"}, "effect": "error", "status": 400}),
        );
        lab.apply_fails(&with("\"MARKER-2\"", ""));
        assert_in_force("MARKER-1");
        lab.apply_again();
        assert_in_force("MARKER-2");

        lab.apply(&with("null", ""));
        assert!(lab.guest(100)["config"]["cipassword"].is_null());
    });
}
