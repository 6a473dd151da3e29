//! What changed between 9.1 and 9.2.

use pve_sim::{Release, Sim};
use serde_json::{Value, json};

use crate::support::{Client, call, control, get, start_as};

const VMS: &str = "/nodes/pve1/qemu";

/// What `probe` finds on 9.1 and on 9.2.
fn on_both<T>(probe: impl Fn(&Sim) -> T) -> [T; 2] {
    [Release::V9_1, Release::V9_2].map(|release| probe(&start_as(release)))
}

fn outcome_of(sim: &Sim, upid: &Value) -> String {
    Client::admin(sim).exit_status(upid.as_str().unwrap())
}

#[test]
fn each_release_has_its_own_name_and_parameters() {
    assert_eq!(on_both(|sim| get(sim, "/version")["release"].take()), ["9.1", "9.2"]);
    let takes = |method, path, params: Value| on_both(|sim| sim.call(method, path, params.clone()).is_ok());
    assert_eq!(takes("PUT", "/cluster/options", json!({"location": "latitude=1,longitude=2"})), [false, true]);
    assert_eq!(takes("PUT", "/access/users/root@pam/token/sim", json!({"regenerate": 1})), [false, true]);
    assert_eq!(takes("POST", "/cluster/backup", json!({"schedule": "daily", "all": 1, "maxfiles": 2})), [true, false]);
}

#[test]
fn a_custom_cpu_model_needs_its_mapping_also_for_a_clone() {
    let statuses = on_both(|sim| {
        call(sim, "POST", VMS, json!({"vmid": 100, "cpu": "custom-fast"}));
        let client = Client::limited(sim, json!({"/vms": ["PVEVMAdmin"], "/nodes": ["Sys.Audit"]}));
        let calls = [("", "vmid=101&cpu=custom-fast"), ("/100/clone", "newid=102")];
        calls.map(|(tail, form)| client.send("POST", &format!("{VMS}{tail}"), form).phrase)
    });
    assert_eq!(statuses, [["OK"; 2], ["Permission check failed (/mapping/cpu/fast, Mapping.Use)"; 2]]);
}

#[test]
fn only_root_gives_a_device_a_rom_file() {
    let form = "vmid=100&hostpci0=mapping%3Dgpu,romfile%3Da.rom";
    assert_eq!(on_both(|sim| Client::admin(sim).send("POST", VMS, form).status), [200, 400]);
}

#[test]
fn the_tags_of_a_new_vm_are_checked_and_sorted() {
    let [before, after] = on_both(|sim| {
        call(sim, "PUT", "/cluster/options", json!({"registered-tags": "prod"}));
        call(sim, "POST", VMS, json!({"vmid": 100, "tags": "B;a"}));
        let upid = Client::limited(sim, json!({"/vms": ["PVEVMAdmin"]})).send("POST", VMS, "vmid=101&tags=prod").data();
        (get(sim, "/nodes/pve1/qemu/100/config")["tags"].take(), outcome_of(sim, &upid))
    });
    assert_eq!(before, (json!("B;a"), "OK".to_owned()));
    assert!(after.0 == "a;b" && after.1.contains("Sys.Modify for modifying tag 'prod'"), "{after:?}");
}

#[test]
fn old_secure_boot_keys_and_systemd_without_nesting_are_warnings() {
    let outcomes = on_both(|sim| {
        let disk = "local-lvm:1,efitype=2m,pre-enrolled-keys=1";
        call(sim, "POST", VMS, json!({"vmid": 100, "bios": "ovmf", "efidisk0": disk}));
        let template = "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst";
        control(sim, "PUT", &format!("/_sim/nodes/pve1/volumes/{template}"), json!({}));
        [
            call(sim, "POST", "/nodes/pve1/qemu/100/status/start", json!({})),
            call(sim, "POST", "/nodes/pve1/lxc", json!({"vmid": 101, "ostemplate": template})),
            call(sim, "POST", "/nodes/pve1/lxc", json!({"vmid": 102, "ostemplate": template, "features": "nesting=1"})),
        ]
        .map(|upid| outcome_of(sim, &upid))
    });
    assert_eq!(outcomes, [["OK", "OK", "OK"], ["WARNINGS: 1", "WARNINGS: 1", "OK"]]);
}

#[test]
fn an_inactive_qcow2_image_on_lvm_has_only_an_approximate_size() {
    let sizes = on_both(|sim| {
        let storage = json!({"storage": "san", "type": "lvm", "vgname": "san", "snapshot-as-volume-chain": 1});
        call(sim, "POST", "/storage", storage);
        call(sim, "POST", VMS, json!({"vmid": 100, "scsi0": "san:1"}));
        let row = get(sim, "/nodes/pve1/storage/san/content")[0].take();
        assert_eq!([&row["volid"], &row["format"]], ["san:vm-100-disk-0.qcow2", "qcow2"]);
        ["size", "approximate-size"].map(|key| row[key].as_u64())
    });
    assert_eq!(sizes, [[Some(1 << 30), None], [None, Some(1 << 30)]]);
}
