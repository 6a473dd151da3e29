//! Import inverts `state rm`.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

/// Gives its import block.
fn make_running_vm(lab: &Lab, id: u32) -> String {
    let config = json!({
        "name": "by-hand", "agent": "1", "memory": "256", "cores": 2, "ostype": "l26", "scsihw": "virtio-scsi-single",
        "scsi0": "$STORAGE:1,iothread=1", "ide2": "none,media=cdrom", "net0": "virtio,bridge=$BRIDGE,firewall=1",
        "description": "${not} \"HCL\"\nat all", "tags": "b;a",
    });
    lab.make_vm(id, config);
    lab.api("POST", &format!("/nodes/$NODE/qemu/{id}/status/start"), json!({}));
    spread(&format!("import {{ to = {VM}.v{id}; id = \"$NODE/{id}\" }}"))
}

#[test]
fn a_linked_clone_imports_to_an_empty_plan() {
    anywhere_on_every_cli(&[Need::Bridge], |lab, [id, template]| {
        let config = json!({
            "bios": "ovmf", "machine": "q35", "efidisk0": "$STORAGE:1,efitype=4m", "scsi0": "$STORAGE:1",
            "ide2": "$STORAGE:cloudinit", "net0": "virtio,bridge=$BRIDGE", "tags": "debian;template", "agent": "1",
        });
        lab.make_template(template, config);
        let body = r#"name = "web"; agent { enabled = false }; memory { dedicated = 256 }
            initialization { datastore_id = "$STORAGE"; ip_config { ipv4 { address = "192.0.2.5/24" } }; user_account { username = "a" } }"#;
        lab.apply(&vm(id, &format!("clone {{ vm_id = {template}; full = false }}; {body}")));
        let address = format!("{VM}.v{id}");
        lab.clear_requests();
        lab.reimport(&address, &format!("$NODE/{id}"));
        lab.reimport(&address, &id.to_string());
        lab.assert_no_writes();

        lab.edit_vm(id, json!({"name": "drifted"}));
        assert_eq!(lab.apply_again().changes(), [(&*address, "updated in-place")]);
        lab.assert_config(id, json!({"name": "web", "bios": "ovmf", "machine": "q35", "tags": "debian;template"}));
    });
}

#[test]
fn an_import_block_takes_a_vm_made_by_hand_without_a_write() {
    anywhere_on_every_cli(&[Need::Bridge], |lab, [id]| {
        let import = make_running_vm(lab, id);
        let body =
            r#"name = "by-hand"; tags = ["a", "b"]; agent { enabled = true }; disk { interface = "scsi0"; size = 1 }"#;
        lab.apply(&(import + &vm(id, body))).assert_says("1 imported, 0 added, 0 changed");
        lab.assert_no_writes();
    });
}

#[test]
fn a_generated_configuration_validates_and_plans_empty() {
    anywhere_on_every_cli(&[Need::Bridge], |lab, [id]| {
        lab.write(&make_running_vm(lab, id));
        lab.run(&["plan", "-generate-config-out=generated.tf"]).expect(0);
        lab.run(&["validate"]).expect(0);
        lab.apply_again().assert_says("1 imported, 0 added, 0 changed");
        lab.assert_no_writes();
    });
}
