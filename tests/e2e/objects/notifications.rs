//! Notification targets and matchers.

use serde_json::json;

use super::lifecycle::{self, Case};
use crate::harness::hcl::*;
use crate::harness::*;

#[test]
#[rustfmt::skip]
fn each_has_a_whole_life() {
    anywhere_on_every_release(&[Need::Disposable], |lab, []| {
        lifecycle::run(lab, &[
            Case::new("proxmox_notification_gotify.a", "/cluster/notifications/endpoints/gotify/phone")
                .created(r#"name = "phone"; server = "https://a.test"; token = "t"; comment = "a""#, json!({"server": "https://a.test", "comment": "a"}))
                .updated(r#"name = "phone"; server = "https://b.test"; token = "u"; disable = true"#, json!({"server": "https://b.test", "comment": null, "disable": 1}))
                .drifts(json!({"server": "https://x.test"})).imports("phone").updates_after_import(),
            Case::new("proxmox_notification_sendmail.a", "/cluster/notifications/endpoints/sendmail/admins")
                .created(r#"name = "admins"; mailto = ["a@a.test", "b@a.test"]; author = "Größe""#, json!({"mailto": ["a@a.test", "b@a.test"]}))
                .updated(r#"name = "admins"; mailto_user = ["root@pam"]"#, json!({"mailto": null, "mailto-user": ["root@pam"], "author": null}))
                .drifts(json!({"mailto-user": ["x@pve"]})).imports("admins"),
            Case::new("proxmox_notification_smtp.a", "/cluster/notifications/endpoints/smtp/relay")
                .created(r#"name = "relay"; server = "a.test"; from_address = "a@a.test"; mailto = ["b@a.test"]; port = 25; mode = "insecure""#, json!({"port": 25, "mode": "insecure"}))
                .updated(r#"name = "relay"; server = "b.test"; from_address = "a@a.test"; mailto = ["c@a.test"]"#, json!({"port": null, "server": "b.test", "mailto": ["c@a.test"]}))
                .drifts(json!({"server": "x.test"})).imports("relay"),
            Case::new("proxmox_notification_webhook.a", "/cluster/notifications/endpoints/webhook/chat")
                .created(r#"name = "chat"; url = "https://a.test"; body = "a,\nü"; headers = { A = "b,c"; B = "d" }; secrets = { s = "x" }"#, json!({"body": "YSwKw7w=", "method": "post", "header": ["name=A,value=Yixj", "name=B,value=ZA=="], "secret": ["name=s"]}))
                .updated(r#"name = "chat"; url = "https://a.test"; method = "put"; headers = { B = "e" }"#, json!({"body": null, "method": "put", "header": ["name=B,value=ZQ=="], "secret": null}))
                .drifts(json!({"header": ["name=B,value=ZA=="]})).imports("chat"),
            Case::new("proxmox_notification_matcher.a", "/cluster/notifications/matchers/errors")
                .created(r#"name = "errors"; targets = [proxmox_notification_webhook.a.name]; severities = ["error", "warning"]; calendars = ["mon..fri 8-17"]"#, json!({"target": ["chat"], "match-severity": ["error,warning"], "match-calendar": ["mon..fri 8-17"]}))
                .updated(r#"name = "errors"; targets = [proxmox_notification_webhook.a.name, proxmox_notification_smtp.a.name]; fields = ["exact:type=vzdump"]; mode = "any"; invert = true"#, json!({"target": ["chat", "relay"], "match-severity": null, "match-field": ["exact:type=vzdump"], "invert-match": 1}))
                .drifts(json!({"target": ["chat"]})).imports("errors"),
        ]);
    });
}

#[test]
fn a_write_only_token_reaches_proxmox_and_not_the_state() {
    on_recent_clis(|lab| {
        for (version, token) in [(1, "first-secret"), (2, "second-secret")] {
            let body = format!(
                "name = \"phone\"; server = \"https://a.test\"; token_wo = \"{token}\"; token_wo_version = {version}"
            );
            lab.apply(&resource("proxmox_notification_gotify", "a", &body));
            assert_eq!(lab.control("GET", "secrets", json!(null))["notifications/phone/token"], token);
            assert!(!lab.state_file().to_string().contains(token));
        }
    });
}
