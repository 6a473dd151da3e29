//! The mistakes of a first run each get one error that says what to change.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn each_mistake_gets_one_error_with_its_cure() {
    on_every_cli(|lab| {
        let fails = |hcl: &str, phrases: &[&str]| {
            let run = lab.apply_fails(hcl);
            assert_eq!(run.errors().len(), 1, "{}", run.text);
            for phrase in phrases {
                run.assert_says(phrase);
            }
        };
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        for (arguments, phrases) in [
            (format!("endpoint = \"https://{closed}/\""), ["annot connect", "endpoint"]),
            ("insecure = false".to_owned(), ["certificate", "ca_certificate"]),
            ("api_token = \"root@pam!sim=wrong\"".to_owned(), ["did not accept", "api_token"]),
        ] {
            lab.provider(&arguments);
            fails(&vm(100, ""), &phrases);
        }
        lab.provider("");
        fails(&vm(100, "node_name = \"pve9\""), &["pve9", "node_name"]);
        fails(&vm(100, "disk { interface = \"scsi0\"; datastore_id = \"nowhere\" }"), &["nowhere", "datastore_id"]);
        lab.control("PUT", "storages/local", json!({"content": ["iso"]}));
        fails(&snippet("a", "\"a\""), &["does not take `snippets`", "pvesm set local"]);
        lab.log_in_as(json!({"user": "ci@pve", "grants": {"/": ["Administrator"]}, "without": ["VM.Config.CPU"]}));
        fails(&vm(100, ""), &["Grant", "VM.Config.CPU"]);
        lab.write("");
    });
}
