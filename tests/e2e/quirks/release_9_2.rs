//! What Proxmox VE 9.2 refuses, warns of or reports anew.

use pve_sim::Release;
use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn maxfiles_is_refused_at_plan_where_it_is_gone() {
    let job = "id = \"nightly\"; schedule = \"02:00\"; storage = \"local\"; all = true; maxfiles = 3";
    let job = resource("proxmox_backup_job", "a", job);
    on_release(Release::V8_4, |lab| drop(lab.plan_of(&job).expect(2)));
    on_release(Release::V9_2, |lab| {
        lab.plan_fails(&job).assert_says("9.2 has dropped maxfiles").assert_says("Use `prune_backups`");
    });
}

#[test]
fn a_cpu_model_starts_from_one_of_qemus_own() {
    on_release(Release::V9_2, |lab| {
        let hcl = |model: &str| {
            resource("proxmox_custom_cpu_model", "a", &format!("id = \"common\"; reported_model = \"{model}\""))
        };
        lab.apply_fails(&hcl("x86-64-v3")).assert_says("reported_model").assert_says("does not have a value");
        lab.apply(&hcl("EPYC"));
    });
}

#[test]
fn a_rom_file_is_for_root_alone() {
    on_release(Release::V9_2, |lab| {
        let hcl = vm(100, "hostpci { device = \"hostpci0\"; mapping = \"gpu\"; rom_file = \"a.rom\" }");
        lab.plan_of(&hcl).assert_says("Only root@pam may change `hostpci0`").assert_says("rom_file");
        lab.log_in_as_root();
        assert_eq!(lab.plan_of(&hcl).warnings(), [""; 0]);
    });
}

#[test]
fn a_warning_at_a_start_is_shown_and_fails_nothing() {
    on_release(Release::V9_2, |lab| {
        lab.add_images();
        let warnings = [("qemu", "EFI disk without 'ms-cert=2023k' option"), ("lxc", "You may need to enable nesting")];
        for (kind, message) in warnings {
            let path = format!("/nodes/pve1/{kind}/*/status/start");
            lab.fault(json!({"method": "POST", "path": path, "effect": "task_warning", "message": message}));
        }
        let run = lab.apply(&(vm(100, "") + &container(101, "")));
        run.assert_says(warnings[0].1).assert_says(warnings[1].1);
        assert_eq!([100, 101].map(|vmid| lab.guest(vmid)["status"].clone()), ["running", "running"]);
    });
}

#[test]
fn a_refusal_of_a_tag_or_a_cpu_model_names_its_cure() {
    on_release(Release::V9_2, |lab| {
        let refuse = |effect: &str, check: &str| {
            let message = format!("Permission check failed ({check})");
            lab.fault(json!({"method": "POST", "path": "/nodes/pve1/qemu", "effect": effect, "status": 403, "message": message}));
        };
        let hcl = vm(100, "started = false; tags = [\"prod\"]");
        refuse("error", "/mapping/cpu/fast, Mapping.Use");
        lab.apply_fails(&hcl).assert_says("pveum acl modify /mapping/cpu/fast --roles PVEMappingUser");
        refuse("task_error", "/, Sys.Modify for modifying tag 'prod'");
        lab.apply_fails(&hcl).assert_says("The cluster restricts that tag");
        assert!(lab.vmids().is_empty());

        // Proxmox's check at creation also trips over a tag of its own making.
        refuse("task_error", "/, Sys.Modify for modifying tag 'HASH(0x5d0c)'");
        lab.apply(&hcl);
        lab.assert_config(100, json!({"tags": "prod"}));
    });
}

/// The simulator's LVM has no qcow2, so only the request can be checked.
#[test]
fn a_qcow2_disk_on_lvm_has_its_format_in_its_name() {
    on_release(Release::V9_2, |lab| {
        lab.control("PUT", "storages/san", json!({"type": "lvm", "content": ["images"]}));
        let disk = |format: &str| {
            let body = format!("datastore_id = \"san\"; name = \"{format}\"; size = 1; file_format = \"{format}\"");
            on_node("proxmox_disk", format, &body)
        };
        lab.write(&(disk("qcow2") + &disk("raw")));
        lab.run(&["apply", "-auto-approve", "-parallelism=1"]);
        let mut names = Vec::from_iter(lab.writes().iter().map(|write| json!(write.params)["filename"].to_string()));
        names.sort();
        assert_eq!(names, ["\"vm-999999999-qcow2.qcow2\"", "\"vm-999999999-raw\""]);
        lab.destroy();
    });
}

#[test]
fn the_machine_that_proxmox_pins_for_windows_fits_the_architecture() {
    on_release(Release::V9_2, |lab| {
        lab.log_in_as_root();
        let hcl = |vmid, architecture: &str, system: &str| {
            vm(
                vmid,
                &format!(
                    "started = false; cpu {{ architecture = \"{architecture}\" }}; operating_system {{ type = \"{system}\" }}"
                ),
            )
        };
        lab.apply(&(hcl(100, "aarch64", "win11") + &hcl(101, "aarch64", "l26")));
        lab.apply(&(hcl(100, "aarch64", "win11") + &hcl(101, "x86_64", "win11")));
        let board = |vmid| lab.guest(vmid)["config"]["machine"].as_str().unwrap().split('-').next().unwrap().to_owned();
        assert_eq!([board(100), board(101)], ["virt", "pc"]);
    });
}
