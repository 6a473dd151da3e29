//! Import inverts `state rm`.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

const ADDRESS: &str = "proxmox_virtual_environment_vm.v100";

fn make_running_vm(lab: &Lab) {
    let config = json!({
        "name": "by-hand", "agent": "1", "memory": "2048", "cores": 2, "ostype": "l26", "scsihw": "virtio-scsi-single",
        "scsi0": "local-lvm:10,iothread=1", "ide2": "none,media=cdrom", "net0": "virtio,bridge=vmbr0,firewall=1",
        "description": "${not} \"HCL\"\nat all", "tags": "b;a", "start": 1,
    });
    lab.make_vm(100, config);
}

#[test]
fn a_linked_clone_imports_to_an_empty_plan() {
    on_every_cli(|lab| {
        let template = json!({
            "bios": "ovmf", "machine": "q35", "efidisk0": "local-zfs:1,efitype=4m", "scsi0": "local-zfs:8",
            "ide2": "local-zfs:cloudinit", "net0": "virtio,bridge=vmbr0", "tags": "debian;template", "agent": "1",
        });
        lab.make_template(9000, template);
        let body = r#"name = "web"; clone { vm_id = 9000; full = false }; agent { enabled = false }; memory { dedicated = 1024 }
            initialization { datastore_id = "local-zfs"; ip_config { ipv4 { address = "192.0.2.5/24" } }; user_account { username = "a" } }"#;
        lab.apply(&vm(100, body));
        lab.clear_requests();
        lab.reimport(ADDRESS, "pve1/100");
        lab.reimport(ADDRESS, "100");
        lab.assert_no_writes();

        lab.edit_vm(100, json!({"name": "drifted"}));
        assert_eq!(lab.apply_again().changes(), [(ADDRESS, "updated in-place")]);
        lab.assert_config(100, json!({"name": "web", "bios": "ovmf", "machine": "q35", "tags": "debian;template"}));
    });
}

#[test]
fn an_import_block_takes_a_vm_made_by_hand_without_a_write() {
    on_every_cli(|lab| {
        make_running_vm(lab);
        let import = spread(&format!("import {{ to = {ADDRESS}; id = \"pve1/100\" }}"));
        let body =
            r#"name = "by-hand"; tags = ["a", "b"]; agent { enabled = true }; disk { interface = "scsi0"; size = 10 }"#;
        lab.apply(&(import + &vm(100, body))).assert_says("1 imported, 0 added, 0 changed");
        lab.assert_no_writes();
    });
}

#[test]
fn a_generated_configuration_validates_and_plans_empty() {
    on_every_cli(|lab| {
        make_running_vm(lab);
        lab.write(&spread(&format!("import {{ to = {ADDRESS}; id = \"pve1/100\" }}")));
        lab.run(&["plan", "-generate-config-out=generated.tf"]).expect(0);
        lab.run(&["validate"]).expect(0);
        lab.apply_again().assert_says("1 imported, 0 added, 0 changed");
        lab.assert_no_writes();
    });
}
