//! `adopt`, and `terraform query`.

use serde_json::json;

use crate::examples;
use crate::harness::hcl::*;
use crate::harness::*;

fn adopt(lab: &Lab, options: &[&str]) -> Run {
    lab.ferrox(&[&["adopt", "--cli", lab.cli.path.to_str().unwrap()], options].concat()).expect(0)
}

fn make_guests(lab: &Lab, count: u32) {
    let descriptions = ["${var.a} and %{ if b }", "say \"hi\" \\ there", "one\n  two\nEOT\n", "café"];
    let vms = [
        json!({"scsi0": "local-lvm:8,discard=on", "net0": "virtio,bridge=vmbr0,tag=5", "cores": 4, "start": 1, "tags": "web"}),
        json!({"bios": "ovmf", "machine": "q35", "efidisk0": "local:1,efitype=4m", "tpmstate0": "local:1,version=v2.0", "sata0": "local:4"}),
        json!({"ide2": "local-lvm:cloudinit", "ciuser": "a", "cipassword": "b", "ipconfig0": "ip=dhcp", "net0": "e1000,bridge=vmbr0", "name": "same"}),
        json!({"net1": "virtio,bridge=vmbr0", "serial0": "socket", "vga": "serial0", "agent": "1", "ide0": "none,media=cdrom", "name": "same"}),
        json!({"virtio3": "local-zfs:2,backup=0", "balloon": 256, "startup": "order=2", "onboot": 1, "cpu": "host", "name": "0-first"}),
    ];
    lab.add_images();
    for index in 0..count as usize {
        let container = json!({"ostemplate": ARCHIVE, "rootfs": "local-lvm:4", "mp0": "local-zfs:1,mp=/a", "net0": "name=eth0,bridge=vmbr0,ip=dhcp", "unprivileged": index % 2});
        let (kind, mut config) = vms.get(index % 7).map_or(("lxc", container), |config| ("qemu", config.clone()));
        (config["vmid"], config["description"]) = (json!(100 + index), json!(descriptions[index % 4]));
        lab.api("POST", &format!("/nodes/pve{}/{kind}", index % 3 + 1), config);
    }
}

#[test]
fn two_hundred_guests_adopt_to_imports_and_no_change() {
    scenario(|lab| {
        make_guests(lab, 200);
        lab.ferrox(&["adopt", "--no-networks", "--cli", "absent"]).expect(0).assert_says("could not plan");
        lab.run(&["fmt", "-check", "-diff", "adopted.tf"]).expect(0);
        lab.apply_again().assert_says("200 imported, 0 added, 0 changed, 0 destroyed");
        lab.assert_no_writes();
        let written = std::fs::read(lab.path("adopted.tf")).unwrap();
        lab.ferrox(&["adopt"]).expect(1).assert_says("adopted.tf");
        assert_eq!(std::fs::read(lab.path("adopted.tf")).unwrap(), written);
    });
}

#[test]
fn a_node_is_adopted_with_its_networks_in_short_hcl() {
    on_every_cli(|lab| {
        make_guests(lab, 7);
        adopt(lab, &["--node", "pve1"]).assert_says("A plan shows as many imports");
        lab.apply_again().assert_says("5 imported, 0 added, 0 changed, 0 destroyed");
        adopt(lab, &["--tag", "web", "--out", "web.txt"])
            .assert_says_each(["the project has it as", "Nothing is left"]);
        std::fs::remove_file(lab.path("adopted.tf")).unwrap();
        std::fs::remove_file(lab.path("terraform.tfstate")).unwrap();
        lab.write("");
        adopt(lab, &["--tag", "web", "--out", "web.txt"]).assert_says("could not plan");
        let text = std::fs::read_to_string(lab.path("web.txt")).unwrap();
        assert!(text.matches("import {").count() == 1 && text.lines().count() < 45, "{text}");
    });
}

#[test]
fn guests_with_a_tag_are_adopted_without_a_write() {
    anywhere(&[Need::Bridge], |lab, [first, second, untagged]| {
        let tags = "$NAME_PREFIX-adopt";
        let description = "${var.a} say \"hi\"\n  café";
        lab.make_vm(
            first,
            json!({"scsi0": "$STORAGE:1,discard=on", "net0": "virtio,bridge=$BRIDGE,tag=5", "tags": tags}),
        );
        lab.make_vm(
            second,
            json!({"ide2": "$STORAGE:cloudinit", "ciuser": "a", "description": description, "tags": tags}),
        );
        lab.make_vm(untagged, json!({}));
        adopt(lab, &["--tag", tags, "--no-networks"]);
        // Whatever is imported here is destroyed afterwards.
        lab.plan().assert_says("2 to import, 0 to add, 0 to change, 0 to destroy");
        lab.apply_again();
        lab.assert_no_writes();
    });
}

#[test]
fn what_the_project_has_is_skipped_and_what_would_not_plan_is_named() {
    scenario(|lab| {
        lab.add_images();
        lab.apply(&(vm(200, "name = \"web\"") + &on_node("proxmox_vm", "bare", "id = 201")));
        lab.make_vm(
            400,
            json!({"name": "v200", "scsi0": "local-lvm:4", "ciuser": "ops", "ipconfig0": "ip=manual", "start": 1}),
        );
        lab.make_vm(401, json!({"numa": 1, "numa0": "cpus=0"}));
        lab.make_vm(402, json!({}));
        lab.api(
            "POST",
            "/nodes/pve1/lxc",
            json!({"vmid": 403, "ostemplate": ARCHIVE, "rootfs": "local-lvm:4", "mp0": "local-lvm:1,mp=data"}),
        );
        lab.make_vm(404, json!({}));
        lab.clear_requests();
        let run = adopt(lab, &["--no-networks", "--", "-replace=proxmox_virtual_environment_vm.vm_404"]);
        run.assert_says("pve1/404: The plan would replace it");
        lab.api("DELETE", "/nodes/pve1/qemu/404", json!({}));
        run.assert_says_each([
            "pve1/200: the project has it",
            "as proxmox_vm.bare",
            "pve1/401: It needs",
            "Wrote 3 resources",
        ]);
        adopt(lab, &["--no-networks", "--out", "again.tf"]).assert_says("Nothing is left");
        lab.apply_again().assert_says("3 imported, 0 added, 0 changed, 0 destroyed");
        lab.assert_no_writes();
    });
}

#[test]
fn a_whole_cluster_is_adopted_but_for_the_callers_own_rights() {
    on_every_release(|lab| {
        examples::prepare(lab);
        lab.apply(&examples::joined(lab, "resources"));
        let made = lab.instances();
        lab.in_another_folder(|other| {
            other.log_in_as(json!({"user": "me@pve", "grants": {"/": ["Administrator"]}}));
            other.clear_requests();
            let run = adopt(other, &["--all"]);
            run.assert_says("A plan shows as many imports").assert_silent_on("could not be listed");
            other.run(&["fmt", "-check", "-diff", "adopted.tf"]).expect(0);
            other.apply_again().assert_says("imported, 0 added, 0 changed, 0 destroyed");
            other.assert_no_writes();

            let kind = |address: &str| address.split('.').next().unwrap().replace("virtual_environment_", "");
            let adopted = Vec::from_iter(other.instances().iter().map(|(address, _)| kind(address)));
            let wanted = [
                "environment_pool.",
                "user",
                "group",
                "role",
                "acl",
                "storage",
                "firewall",
                "haresource",
                "harule",
                "sdn",
                "backup",
            ];
            for (address, _) in
                made.iter().filter(|(address, _)| wanted.iter().any(|word| address.contains(&format!("_{word}"))))
            {
                let has_no_object = address.contains("applier");
                assert!(
                    has_no_object
                        || adopted.contains(&kind(address))
                        || run.says(&format!("Left out {}", kind(address))),
                    "{address}: {}",
                    run.text
                );
            }
            let text = std::fs::read_to_string(other.path("adopted.tf")).unwrap();
            for own in ["me@pve", "id = \"root@pam\"", "id = \"local\"", "id = \"PVEAdmin\""] {
                assert!(!text.contains(own), "{own}");
            }
            adopt(other, &["--all", "--out", "again.tf"]).assert_says("Nothing is left");
        });
    });
}

#[test]
#[ignore = "needs Terraform 1.14 in FERROX_CLIS"]
fn terraform_query_finds_guests() {
    let cli = Cli::all().iter().find(|cli| !cli.is_tofu && cli.version >= (1, 14)).unwrap();
    scenario_with(cli, pve_sim::Release::V9_1, |lab| {
        make_guests(lab, 7);
        lab.file("guests.tfquery.hcl", examples::joined(lab, "list-resources"));
        lab.run(&["query", "-generate-config-out=found.tf"])
            .expect(0)
            .assert_says("vm_id=103")
            .assert_silent_on("vm_id=101");
        lab.apply_again().assert_says("3 imported, 0 added, 0 changed, 0 destroyed");
    });
}
