//! Clones of a cloud image that boot, run cloud-init and answer through their agent. `$BRIDGE` must offer DHCP.

use serde_json::{Value, json};

use crate::harness::hcl::*;
use crate::harness::*;

const DHCP: &str = "ip_config { ipv4 { address = \"dhcp\" } }";

/// A template of the image and a clone of it, which is complete once it has an address and cloud-init has finished.
fn template_and_clone(ids: [u32; 2], body: &str) -> String {
    with_clone_on("$NODE", ids, body)
}

fn with_clone_on(node: &str, [template, clone]: [u32; 2], body: &str) -> String {
    let system = disk("scsi0", "import_from = \"$CLOUD_IMAGE\"");
    let agent = "agent { enabled = true; wait_for_cloud_init = true; wait_for_ip { ipv4 = true } }";
    let patience = "timeout_shutdown_vm = 300; timeout_reboot = 300";
    let source = format!("clone {{ vm_id = {VM}.v{template}.vm_id }}");
    // Debian's cloud images need a serial port.
    vm(template, &format!("template = true; started = false; serial_device {{ }}; {system}"))
        + &vm(clone, &format!("node_name = \"{node}\"; {source}; {agent}; {patience}; {CARD}{body}"))
}

fn ask(lab: &Lab, vmid: u32, question: &str) -> Value {
    lab.get(&format!("/nodes/$NODE/qemu/{vmid}/agent/{question}"))["result"].clone()
}

/// The apply gave no warning, so no wait ran out and no power was cut. The state has the address of the guest.
#[track_caller]
fn assert_ready(lab: &Lab, apply: &Run, vmid: u32, host_name: &str) {
    assert_eq!(apply.warnings(), [""; 0], "{}", apply.text);
    assert_eq!(ask(lab, vmid, "get-host-name")["host-name"], host_name);
    let address = &lab.state(&format!("{VM}.v{vmid}"))["primary_ipv4"];
    let interfaces = ask(lab, vmid, "network-get-interfaces");
    let addresses = interfaces[1]["ip-addresses"].as_array().unwrap();
    assert!(addresses.iter().any(|entry| entry["ip-address"] == *address), "{address} is not in {interfaces}");
}

#[test]
fn a_clone_takes_its_user_data_from_an_iso_and_devices_while_it_runs() {
    anywhere(&[Need::CloudImage, Need::Files, Need::Bridge], |lab, ids @ [_, id]| {
        let data = r##"user_data = "#cloud-config\nhostname: from-iso\n""##;
        let file = format!("datastore_id = \"$FILE_STORAGE\"; file_name = \"$NAME_PREFIX-boot.iso\"; {data}");
        let hcl = |devices: &str| {
            let cdrom = "cdrom { interface = \"ide2\"; file_id = proxmox_cloud_init_iso.data.id }";
            let body = format!("{}{devices}{cdrom}", disk("scsi0", ""));
            on_node("proxmox_cloud_init_iso", "data", &file) + &template_and_clone(ids, &body)
        };
        let cards = || {
            let interfaces = ask(lab, id, "network-get-interfaces");
            interfaces.as_array().unwrap().iter().filter(|interface| interface["name"] != "lo").count()
        };
        assert_ready(lab, &lab.apply(&hcl("")), id, "from-iso");

        assert_ready(lab, &lab.apply(&hcl(&(disk("virtio1", "size = 1") + CARD))), id, "from-iso");
        lab.assert_config(id, json!({"virtio1": "size=1G", "net1": "bridge=$BRIDGE"}));
        eventually(|| cards() == 2);

        lab.apply(&hcl("")).assert_says("virtio1 will be detached");
        lab.assert_config(id, json!({"virtio1": null, "net1": null}));
        assert_eq!((cards(), lab.starts(id)), (1, 1));

        lab.reimport(&format!("{VM}.v{id}"), &fill(&format!("$NODE/{id}")));
        lab.destroy().assert_silent_on("was powered off");
        assert_eq!((lab.vmids(), lab.disks("$NODE")), (vec![], vec![]));
    });
}

#[test]
fn a_clone_takes_its_user_data_from_a_snippet() {
    anywhere(&[Need::CloudImage, Need::Files, Need::Bridge, Need::Ssh], |lab, ids @ [_, id]| {
        let file = own_snippet("boot", r##""#cloud-config\nhostname: from-snippet\n""##);
        let source = "user_data_file_id = proxmox_virtual_environment_file.boot.id";
        let body = format!("name = \"other\"; initialization {{ datastore_id = \"$STORAGE\"; {source}; {DHCP} }}");
        assert_ready(lab, &lab.apply(&(file + &template_and_clone(ids, &body))), id, "from-snippet");
        lab.reimport(&format!("{VM}.v{id}"), &fill(&format!("$NODE/{id}")));
    });
}

#[test]
fn new_memory_and_cloud_init_settings_take_one_graceful_restart() {
    anywhere(&[Need::CloudImage, Need::Bridge], |lab, ids @ [_, id]| {
        let hcl = |name: &str, memory: u32| {
            let user = format!("user_account {{ username = \"{name}\" }}");
            let settings = format!("initialization {{ datastore_id = \"$STORAGE\"; upgrade = false; {user}; {DHCP} }}");
            template_and_clone(ids, &format!("name = \"{name}\"; memory {{ dedicated = {memory} }}; {settings}"))
        };
        assert_ready(lab, &lab.apply(&hcl("first", 512)), id, "first");

        let update = lab.apply(&hcl("second", 640));
        assert_eq!(ask(lab, id, "get-host-name")["host-name"], "second");
        update.assert_silent_on("was powered off").assert_silent_on("Cloud-init has warnings");
        assert_eq!(lab.get(&format!("/nodes/$NODE/qemu/{id}/status/current"))["maxmem"], 640 << 20);
        assert_eq!(lab.starts(id), 2);
    });
}

#[test]
fn the_ha_manager_moves_a_guest_and_then_restarts_it_gracefully() {
    let needs = [Need::Disposable, Need::CloudImage, Need::Bridge, Need::OtherNode, Need::SharedStorage];
    anywhere(&needs, |lab, ids @ [_, id]| {
        let resource_id = format!("resource_id = \"vm:${{{VM}.v{id}.vm_id}}\"; state = \"started\"");
        let hcl = |node: &str, cores: u32| {
            let drives = disk("scsi0", "datastore_id = \"$SHARED_STORAGE\"")
                + &format!("initialization {{ datastore_id = \"$SHARED_STORAGE\"; {DHCP} }}");
            let body = format!("name = \"ha\"; migrate = true; cpu {{ cores = {cores} }}; {drives}");
            with_clone_on(node, ids, &body) + &resource("proxmox_haresource", "a", &resource_id)
        };
        assert_ready(lab, &lab.apply(&hcl("$NODE", 1)), id, "ha");
        eventually(|| lab.get(&format!("/nodes/$NODE/qemu/{id}/status/current"))["ha"]["state"] == "started");

        lab.apply(&hcl("$OTHER_NODE", 2)).assert_silent_on("powered off");
        let status = lab.get(&format!("/nodes/$OTHER_NODE/qemu/{id}/status/current"));
        assert_eq!(json!([status["status"], status["cpus"], status["ha"]["state"]]), json!(["running", 2, "started"]));

        lab.destroy().assert_silent_on("powered off");
        assert_eq!((lab.vmids(), lab.get("/cluster/ha/resources")), (vec![], json!([])));
    });
}

const UNTIL_READY: &str = "agent { enabled = true; wait_for_cloud_init = true }; initialization { }";

#[test]
fn a_guest_without_cloud_init_ends_the_wait() {
    scenario(|lab| {
        lab.script("100", json!({"cloud_init": "missing"}));
        lab.apply_fails(&vm(100, UNTIL_READY)).assert_says("596").assert_says("The guest needs cloud-init");
        assert_eq!(lab.count("POST", "agent/exec"), 3);
        lab.destroy();
    });
}

#[test]
fn a_busy_guest_is_asked_one_question_at_a_time() {
    scenario(|lab| {
        let silence = "QEMU guest agent is not running";
        lab.fault(json!({"path": "*/agent/exec-status", "effect": "error", "message": silence, "times": 3}));
        assert_eq!(lab.apply(&vm(100, UNTIL_READY)).warnings(), [""; 0]);
        assert_eq!((lab.count("POST", "agent/exec"), lab.count("GET", "exec-status")), (1, 4));
    });
}
