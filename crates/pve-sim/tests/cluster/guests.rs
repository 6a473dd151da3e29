//! What Proxmox makes of a VM's settings, and what it reports of them.

use serde_json::json;

use crate::support::{Client, call, get, refusal, start};

const CONFIG: &str = "/nodes/pve1/qemu/100/config";

#[test]
fn a_new_vm_has_its_machine_reprinted_and_may_boot_from_its_cloud_init_drive() {
    let sim = start();
    call(&sim, "POST", "/nodes/pve1/qemu", json!({"vmid": 100, "machine": "type=q35", "ide2": "local-lvm:cloudinit"}));
    let config = get(&sim, CONFIG);
    assert_eq!([&config["machine"], &config["boot"]], ["q35", "order=ide2"]);
    call(&sim, "PUT", CONFIG, json!({"machine": "type=pc", "cpu": "Skylake-Server-v4"}));
    assert_eq!(get(&sim, CONFIG)["machine"], "type=pc");
    assert!(refusal(&sim, "PUT", CONFIG, json!({"cpu": "Skylake-Server-v9"})).contains("is not defined"));
}

#[test]
fn a_status_follows_the_balloon_the_display_and_the_serial_ports() {
    let sim = start();
    call(&sim, "POST", "/nodes/pve1/qemu", json!({"vmid": 100, "balloon": 128, "vga": "qxl2", "serial1": "socket"}));
    let status = get(&sim, "/nodes/pve1/qemu/100/status/current");
    assert_eq!(["balloon_min", "shares", "spice", "serial"].map(|key| &status[key]), [128 << 20, 1000, 1, 1]);
    assert!(status.get("diskread").is_none());
}

#[test]
fn a_rollback_undoes_a_resize() {
    let sim = start();
    call(&sim, "POST", "/nodes/pve1/qemu", json!({"vmid": 100, "scsi0": "local:1,format=qcow2"}));
    call(&sim, "POST", "/nodes/pve1/qemu/100/snapshot", json!({"snapname": "before"}));
    call(&sim, "PUT", "/nodes/pve1/qemu/100/resize", json!({"disk": "scsi0", "size": "2G"}));
    call(&sim, "POST", "/nodes/pve1/qemu/100/snapshot/before/rollback", json!({}));
    assert_eq!(get(&sim, "/nodes/pve1/storage/local/content")[0]["size"], 1 << 30);
}

#[test]
fn registered_and_unlisted_tags_need_the_right_to_modify_the_system() {
    let sim = start();
    call(&sim, "POST", "/nodes/pve1/qemu", json!({"vmid": 100, "tags": "prod"}));
    let rules = json!({"registered-tags": "prod", "user-tag-access": "user-allow=list,user-allow-list=web"});
    call(&sim, "PUT", "/cluster/options", rules);
    let client = Client::limited(&sim, json!({"/vms": ["PVEVMAdmin"]}));
    assert_eq!(client.send("PUT", CONFIG, "tags=prod,web").status, 200);
    for (form, tag) in [("tags=prod,web,db", "db"), ("tags=web", "prod"), ("delete=tags", "prod")] {
        let expected = format!("Permission check failed (/, Sys.Modify for modifying tag '{tag}')");
        assert_eq!(client.send("PUT", CONFIG, form).phrase, expected);
    }
    assert_eq!(client.get("/cluster/options").data()["allowed-tags"], json!(["web"]));
}
