//! What most people use a provider for, from the image to the destroy.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

const FILE: &str = "proxmox_virtual_environment_file";
const NEEDS: [Need; 4] = [Need::Disposable, Need::SpareCards, Need::Files, Need::Ssh];

/// The image has no system, so its clones start and their agent never answers.
fn template(vmid: u32) -> String {
    let source = r#"source_file { path = "image.raw"; file_name = "$NAME_PREFIX-image.raw" }"#;
    let system = disk("scsi0", &format!("import_from = {FILE}.image.id; size = 1"));
    on_node(FILE, "image", &format!("datastore_id = \"$FILE_STORAGE\"; content_type = \"import\"; {source}"))
        + &vm(vmid, &format!("template = true; agent {{ enabled = true }}; memory {{ dedicated = 64 }}; {system}"))
}

fn network(tag: u32) -> String {
    let ports = format!("ports = [proxmox_network_linux_vlan.n{tag}.name]");
    on_node("proxmox_network_linux_vlan", &format!("n{tag}"), &format!("name = \"eno1.{tag}\""))
        + &on_node("proxmox_network_linux_bridge", &format!("n{tag}"), &format!("name = \"vmbr{tag}\"; {ports}"))
}

fn clone(vmid: u32, template: u32, tag: u32, rest: &str) -> String {
    let address = format!("ip_config {{ ipv4 {{ address = \"192.0.2.{tag}/24\" }} }}");
    let body = [
        format!("clone {{ vm_id = {VM}.v{template}.vm_id; full = {} }}", tag % 2 == 1),
        format!("network_device {{ bridge = proxmox_network_linux_bridge.n{tag}.name }}"),
        format!("initialization {{ datastore_id = \"$STORAGE\"; {address}; {rest} }}"),
    ];
    vm(vmid, &body.join("; "))
}

#[test]
fn an_image_becomes_a_template_and_clones_that_import_and_leave_nothing() {
    anywhere_on_every_release(&NEEDS, |lab, [source, linked, full]| {
        let interfaces = || {
            let listed = lab.get("/nodes/$NODE/network");
            let names = listed.as_array().unwrap().iter().map(|row| row["iface"].as_str().unwrap().to_owned());
            names.collect::<std::collections::BTreeSet<_>>()
        };
        let before = interfaces();
        lab.boot_nothing();
        lab.provider("inherited_agent_timeout = \"1s\"");
        lab.file("image.raw", vec![0; 1 << 20]);
        let hcl = [
            template(source),
            network(20),
            network(21),
            own_snippet("user", r##""#cloud-config\nhostname: web\n""##),
            clone(linked, source, 20, &format!("user_data_file_id = {FILE}.user.id")),
            clone(full, source, 21, "user_account { username = \"debian\" }"),
        ];
        let run = lab.apply(&hcl.concat());
        for (vmid, tag) in [(linked, 20), (full, 21)] {
            run.assert_says(&format!("Warning: The guest agent of VM {vmid} did not answer"));
            let holds = json!({"net0": format!("bridge=vmbr{tag}"), "ipconfig0": format!("ip=192.0.2.{tag}/24"), "scsi0": "size=1G"});
            lab.assert_config(vmid, holds);
            assert_eq!(lab.guest(vmid)["status"], "running");
            assert!(!lab.is_tainted(&format!("{VM}.v{vmid}")));
            let bridge = lab.get(&format!("/nodes/$NODE/network/vmbr{tag}"));
            assert_eq!((&bridge["bridge_ports"], &bridge["active"]), (&json!(format!("eno1.{tag}")), &json!(1)));
        }
        lab.assert_config(linked, json!({"cicustom": "user=$FILE_STORAGE:snippets/$NAME_PREFIX-user.yaml"}));
        lab.assert_config(full, json!({"ciuser": "debian"}));

        lab.clear_requests();
        for vmid in [source, linked, full] {
            lab.reimport(&format!("{VM}.v{vmid}"), &format!("$NODE/{vmid}"));
        }
        lab.reimport("proxmox_network_linux_bridge.n20", "$NODE:vmbr20");
        lab.reimport("proxmox_network_linux_vlan.n21", "$NODE:eno1.21");
        lab.assert_no_writes();

        lab.destroy();
        assert_eq!((lab.vmids(), lab.volumes("$NODE"), interfaces()), (vec![], vec![], before));
    });
}
