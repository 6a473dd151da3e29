//! `doctor`.

use serde_json::json;

use crate::harness::*;
use serde_json::Value;

/// The checks that fail.
fn failures(lab: &Lab) -> Vec<String> {
    let nodes = [1, 2, 3].map(|node| format!("--ssh-node=pve{node}=127.0.0.{node}:{}", lab.sim.ssh_port()));
    let output = lab.command(PROVIDER).args(["doctor", "--json"]).args(nodes).output().unwrap();
    let findings: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    let failed = findings.iter().filter(|finding| finding["status"] == "failed");
    assert!(failed.clone().all(|finding| finding["cure"].is_string()));
    let mut checks: Vec<_> = failed.map(|finding| finding["check"].as_str().unwrap().to_owned()).collect();
    assert_eq!(output.status.success(), checks.is_empty());
    checks.dedup();
    checks
}

#[test]
fn a_healthy_cluster_passes_and_each_fault_is_named() {
    on_every_release(|lab| {
        lab.make_vm(100, json!({"agent": "1", "start": 1}));
        assert_eq!(failures(lab), [""; 0]);
        lab.assert_no_writes();

        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let weak = lab.control(
            "POST",
            "users",
            json!({"user": "ci@pve", "grants": {"/": ["Administrator"]}, "without": ["VM.Clone"]}),
        );
        let separated = lab.api("POST", "/access/users/ci@pve/token/apart", json!({"privsep": 1}));
        lab.control("PUT", "ssh/users/plain", json!({"password": lab.sim.password(), "sudo": []}));
        for (name, value, check) in [
            ("ENDPOINT", format!("https://{closed}/"), "endpoint"),
            ("INSECURE", "false".to_owned(), "certificate"),
            ("API_TOKEN", "root@pam!sim=wrong".to_owned(), "credentials"),
            ("API_TOKEN", weak["token"].as_str().unwrap().to_owned(), "privileges"),
            ("API_TOKEN", format!("ci@pve!apart={}", separated["value"].as_str().unwrap()), "privileges"),
            ("SSH_PASSWORD", "wrong".to_owned(), "ssh"),
            ("SSH_USERNAME", "plain".to_owned(), "sudo"),
        ] {
            lab.set_env(&format!("PROXMOX_VE_{name}"), Some(&value));
            assert_eq!(failures(lab)[0], check, "{name}");
            lab.sim.env().iter().for_each(|(name, value)| lab.set_env(name, Some(value)));
        }
        lab.script("100", json!({"agent_absent": true}));
        assert_eq!(failures(lab), ["agent"]);
        for storage in ["local", "shared"] {
            lab.control("PUT", &format!("storages/{storage}"), json!({"content": ["iso"]}));
        }
        lab.set_env("PROXMOX_VE_SSH_USERNAME", None);
        lab.ferrox(&["doctor"])
            .expect(1)
            .assert_says("no storage on pve2 takes vztmpl, import, snippets. Cure: pvesm set");
    });
}
