//! `adopt`, and `terraform query`.

use serde_json::json;

use crate::examples::in_repository;
use crate::harness::hcl::*;
use crate::harness::*;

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
        lab.ferrox(&["adopt", "--no-networks"]).expect(0);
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
        lab.ferrox(&["adopt", "--node", "pve1"]).expect(0);
        lab.apply_again().assert_says("5 imported, 0 added, 0 changed, 0 destroyed");
        lab.ferrox(&["adopt", "--tag", "web", "--out", "web.txt"]).expect(0);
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
        lab.ferrox(&["adopt", "--tag", tags, "--no-networks"]).expect(0);
        // Whatever is imported here is destroyed afterwards.
        lab.plan().assert_says("2 to import, 0 to add, 0 to change, 0 to destroy");
        lab.apply_again();
        lab.assert_no_writes();
    });
}

#[test]
#[ignore = "needs Terraform 1.14 in FERROX_CLIS"]
fn terraform_query_finds_guests() {
    let cli = Cli::all().iter().find(|cli| !cli.is_tofu && cli.version >= (1, 14)).unwrap();
    scenario_with(cli, pve_sim::Release::V9_1, |lab| {
        make_guests(lab, 7);
        lab.file("guests.tfquery.hcl", std::fs::read(in_repository("examples/query/guests.tfquery.hcl")).unwrap());
        lab.run(&["query", "-generate-config-out=found.tf"])
            .expect(0)
            .assert_says("vm_id=103")
            .assert_silent_on("vm_id=101");
        lab.apply_again().assert_says("3 imported, 0 added, 0 changed, 0 destroyed");
    });
}
