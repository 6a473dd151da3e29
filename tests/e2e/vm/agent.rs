//! Waiting for a guest agent, which may not be there.

use pve_sim::Release;
use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

const WITH_AGENT: &str = "agent { enabled = true }; network_device { }";

#[test]
fn a_clone_that_inherits_a_missing_agent_is_created_with_a_warning() {
    anywhere_on_every_cli(&[Need::Bridge], |lab, [id, template]| {
        lab.make_template(template, json!({"agent": "1", "scsi0": "$STORAGE:1", "net0": "virtio,bridge=$BRIDGE"}));
        lab.boot_nothing();
        lab.provider("inherited_agent_timeout = \"1s\"");
        let run = lab.apply(&vm(id, &format!("clone {{ vm_id = {template} }}")));
        run.assert_says(&format!("inherits `agent: 1` from template {template}"))
            .assert_says("Install and start qemu-guest-agent");
        assert_eq!(lab.guest(id)["status"], "running");
        assert!(!lab.is_tainted(&format!("{VM}.v{id}")));

        lab.clear_requests();
        lab.assert_empty_plan();
        assert_eq!(lab.count("GET", "network-get-interfaces"), 1);
    });
}

#[test]
fn an_agent_that_comes_up_late_and_reboots_still_yields_addresses() {
    on_every_cli(|lab| {
        let reboot = json!({"after_queries": 1, "silent_queries": 2});
        let addresses = json!({"net0": ["192.0.2.10/24"]});
        lab.script(
            "100",
            json!({"agent_after_queries": 2, "address_after_queries": 1, "reboot": reboot, "addresses": addresses}),
        );
        assert_eq!(lab.apply(&vm(100, WITH_AGENT)).warnings(), [""; 0]);
        assert_eq!(lab.state(&format!("{VM}.v100"))["ipv4_addresses"], json!([["127.0.0.1"], ["192.0.2.10"]]));
    });
}

#[test]
fn a_token_that_may_not_ask_the_agent_does_not_wait() {
    scenario(|lab| {
        let without: &[&str] = match lab.release {
            Release::V8_4 => &["VM.Monitor"],
            _ => &["VM.GuestAgent.Audit", "VM.GuestAgent.Unrestricted"],
        };
        lab.log_in_as(json!({"user": "ci@pve", "grants": {"/": ["Administrator"]}, "without": without}));
        lab.apply(&vm(100, WITH_AGENT)).assert_says("Grant VM.GuestAgent.Audit");
        assert_eq!(lab.count("GET", "network-get-interfaces"), 2, "one for the apply and one for the plan");
    });
}

#[test]
fn cloud_init_data_that_cannot_work_gets_a_warning_at_plan() {
    anywhere_on_every_cli(&[Need::Files], |lab, [id, other]| {
        let used_as = |vmid, part: &str, name: &str| {
            vm(vmid, &format!("initialization {{ {part}_data_file_id = proxmox_virtual_environment_file.{name}.id }}"))
        };
        let hcl = [
            snippet("meta", r##""#cloud-config\nhostname: a\n""##),
            used_as(id, "meta", "meta"),
            snippet("broken", r##""#cloud-config\nusers: [a\n""##),
            snippet("marked", r##""\uFEFF#cloud-config\nhostname: a\n""##),
        ];
        let run = lab.plan_of(&hcl.concat()).expect(2);
        run.assert_says("#cloud-config document").assert_says("not valid YAML").assert_says("byte-order mark");

        let hcl = [
            snippet("talos", r#""version: v1alpha1\nmachine:\n  type: worker\n---\nkind: Other\n""#),
            used_as(id, "user", "talos"),
            snippet("ignition", r#"jsonencode({ignition = {version = "3.4.0"}})"#),
            used_as(other, "user", "ignition"),
        ];
        assert_eq!(lab.plan_of(&hcl.concat()).expect(2).warnings(), [""; 0]);
    });
}

const UNTIL_READY: &str =
    "agent { enabled = true; wait_for_cloud_init = true }; network_device { }; initialization { }";

#[test]
fn a_dependent_starts_only_after_a_slow_first_boot_that_reboots() {
    scenario(|lab| {
        lab.script("100", json!({"cloud_init_after_queries": 3, "reboot": {"after_queries": 3, "silent_queries": 2}}));
        let dependent = resource(
            "proxmox_virtual_environment_pool",
            "after",
            &format!("pool_id = \"after\"; depends_on = [{VM}.v100]"),
        );
        lab.write(&(vm(100, UNTIL_READY) + &dependent));
        lab.run(&["apply", "-auto-approve"]).expect(0);
        let requests = lab.sim.requests();
        let done = requests.iter().position(|request| request.reply.to_string().contains("done")).unwrap();
        assert!(done < requests.iter().position(|request| request.path == "/pools" && request.is_write()).unwrap());
        assert!(requests[..done].iter().any(|request| request.path.contains("/agent/") && request.status == Some(500)));
        assert!(
            requests[..done]
                .iter()
                .any(|request| request.path.ends_with("exec-status") && request.reply.to_string().contains("running"))
        );
    });
}

#[test]
fn a_failed_first_boot_fails_the_apply_with_the_vm_in_state() {
    scenario(|lab| {
        lab.script("100", json!({"cloud_init": "error"}));
        lab.apply_fails(&vm(100, UNTIL_READY)).assert_says("Cloud-init failed in VM 100").assert_says("scripts_user");
        assert_eq!(lab.state(&format!("{VM}.v100"))["vm_id"], 100);
        lab.destroy();
    });
}
