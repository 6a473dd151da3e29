//! `extra_config` and `lxc_config`.

use serde_json::{Value, json};

use crate::harness::hcl::*;
use crate::harness::*;

fn off(vmid: u32, body: &str) -> String {
    vm(vmid, &format!("started = false; {body}"))
}

/// Each key of a VM that has no argument, with a value.
#[rustfmt::skip]
const OF_A_VM: [(&str, &str); 15] = [
    ("allow-ksm", "0"), ("autostart", "1"), ("bootdisk", "scsi0"), ("freeze", "1"), ("intel-tdx", "tdx,attestation=0"),
    ("migrate_downtime", "0.5"), ("migrate_speed", "100"), ("parallel0", "/dev/parport0"), ("reboot", "0"), ("shares", "500"),
     ("spice_enhancements", "foldersharing=1"), ("startdate", "2020-01-01"), ("tdf", "1"),
    ("vmgenid", "00000000-0000-4000-8000-000000000001"), ("vmstatestorage", "local"),
];
const OF_A_CONTAINER: [(&str, &str); 1] = [("debug", "1")];

/// The parameters of a config's update that nothing sets, by the reason.
const LEFT_OUT: [(&str, &str); 4] = [
    ("Proxmox stores it as `sockets`.", "smp"),
    ("They steer the call, and are no settings.", "delete digest force node revert skiplock vmid"),
    ("Proxmox's tasks set it.", "lock"),
    ("They would attach or free a volume past the guards. `cdrom` is another name for `ide2`.", "cdrom unused[n]"),
];

fn as_map(entries: &[(&str, &str)]) -> String {
    format!(
        "extra_config = {{ {} }}",
        Vec::from_iter(entries.iter().map(|(key, text)| format!("{key:?} = {text:?}"))).join(", ")
    )
}

#[test]
fn each_key_without_an_argument_is_set_and_removed() {
    anywhere(&[Need::Root, Need::Release9, Need::Containers], |lab, [a, b]| {
        lab.log_in_as_root();
        let container =
            |body: &str| container(b, &format!("started = false; disk {{ datastore_id = \"$STORAGE\" }}; {body}"));
        lab.apply(&(off(a, &as_map(&OF_A_VM)) + &container(&as_map(&OF_A_CONTAINER))));
        lab.assert_config(a, Value::from_iter(OF_A_VM));
        lab.assert_config(b, Value::from_iter(OF_A_CONTAINER));
        lab.apply(&(off(a, "") + &container("")));
        lab.assert_config(a, Value::from_iter(OF_A_VM.map(|(key, _)| (key, Value::Null))));
        lab.assert_config(b, json!({"debug": null}));
    });
}

#[test]
#[ignore = "needs Proxmox's schema in FERROX_SHARED"]
fn every_key_of_the_schema_is_set_by_a_test_or_has_a_reason() {
    let path = format!("{}/pve-api/pve-9.2.json", std::env::var("FERROX_SHARED").unwrap());
    let schema: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let kinds = [
        ("qemu", crate::vm::attributes::rows(), &OF_A_VM[..]),
        ("lxc", crate::container::attributes::rows(), &OF_A_CONTAINER),
    ];
    for (kind, rows, extra) in kinds {
        let by_arguments =
            rows.iter().flat_map(|row| &row.0[..2]).flat_map(|(_, holds)| holds.as_object().unwrap().keys());
        // Other tests make templates and unprivileged containers, and detect a container's system.
        let set = by_arguments.map(String::as_str).chain(extra.iter().map(|(key, _)| *key)).chain([
            "template",
            "unprivileged",
            "ostype",
        ]);
        let known = Vec::from_iter(set.chain(LEFT_OUT.iter().flat_map(|(_, keys)| keys.split(' '))));
        let is_known = |key: &str| {
            known
                .iter()
                .any(|other| *other == key || key.strip_suffix("[n]") == Some(other.trim_end_matches(char::is_numeric)))
        };
        let keys = schema[format!("/nodes/{{node}}/{kind}/{{vmid}}/config")]["PUT"]["parameters"]["properties"]
            .as_object()
            .unwrap()
            .keys();
        assert_eq!(Vec::from_iter(keys.filter(|key| !is_known(key))), [""; 0], "{kind}");
    }
}

#[test]
fn a_key_is_owned_alone_and_its_drift_is_undone() {
    anywhere_on_every_cli(&[], |lab, [id]| {
        let hcl = |map: &str| {
            off(
                id,
                &format!(
                    "disk {{ interface = \"scsi0\"; datastore_id = \"$STORAGE\"; size = 1 }}; extra_config = {{ {map} }}"
                ),
            )
        };
        lab.apply(&hcl(r#"migrate_downtime = 0.5, tdf = true, "cpu.hv-vendor-id" = "abc", "scsi0.product" = "fast""#));
        lab.assert_config(
            id,
            json!({"migrate_downtime": "0.5", "tdf": "1", "cpu": "hv-vendor-id=abc", "scsi0": "product=fast"}),
        );
        lab.edit_vm(id, json!({"migrate_downtime": "2", "migrate_speed": 7, "delete": "tdf"}));
        lab.apply_again();
        lab.assert_config(id, json!({"migrate_downtime": "0.5", "tdf": "1", "migrate_speed": "7"}));
        lab.apply(&hcl("kvm = false"));
        lab.assert_config(id, json!({"migrate_downtime": null, "migrate_speed": "7", "cpu": "!hv-vendor-id", "scsi0": "!product", "kvm": "0"}));
        // The argument takes the key over.
        lab.apply(&hcl("").replace("extra_config", "kvm = false\nextra_config"));
        lab.assert_config(id, json!({"kvm": "0"}));
    });
}

#[test]
fn a_clone_gets_its_templates_value_back() {
    anywhere(&[], |lab, [template, id]| {
        lab.make_template(template, json!({"shares": 200, "migrate_speed": 9}));
        let hcl = |map: &str| off(id, &format!("clone {{ vm_id = {template} }}; extra_config = {{ {map} }}"));
        lab.apply(&hcl(r#"shares = 300, "cpu.hv-vendor-id" = "abc""#));
        lab.apply(&hcl("shares = 400, migrate_speed = 1"));
        lab.assert_config(id, json!({"shares": "400", "migrate_speed": "1"}));
        lab.apply(&hcl(""));
        lab.assert_config(id, json!({"shares": "200", "migrate_speed": "9"}));
    });
}

#[test]
fn only_a_key_that_needs_it_plans_a_restart() {
    scenario(|lab| {
        lab.apply(&vm(100, ""));
        lab.apply(&vm(100, "extra_config = { migrate_downtime = 1 }")).assert_silent_on("restarted");
        for (map, starts) in [("tdf = 1", 2), ("", 3)] {
            lab.apply(&vm(100, &format!("extra_config = {{ {map} }}"))).assert_says("will be restarted");
            assert_eq!(lab.starts(100), starts);
        }
    });
}

#[test]
fn what_an_argument_sets_or_would_touch_a_volume_is_refused_at_plan() {
    scenario(|lab| {
        let (volume, instead) = ("attach, change or free a volume", "Use it instead");
        for (entry, said) in [
            ("cores = 2", "`cores` sets that"),
            ("kvm = 1", "`kvm` sets that"),
            ("cpu = \"host\"", "name a sub-key"),
            ("net0 = \"virtio\"", "name a sub-key"),
            ("\"machine.viommu\" = \"intel\"", instead),
            ("cipassword = \"a\"", instead),
            ("scsi1 = \"local-lvm:8\"", volume),
            ("\"scsi0.file\" = \"a\"", volume),
            ("unused0 = \"a\"", volume),
            ("delete = \"scsi0\"", "no setting"),
            ("\"cpu.hv-vendor-id\" = \"a,hidden=1\"", "has a comma"),
            ("\"scsi3.product\" = \"a\"", "no disk or device `scsi3`"),
        ] {
            lab.plan_fails(&vm(100, &format!("kvm = false; extra_config = {{ {entry} }}"))).assert_says(said);
        }
        for (line, said) in [
            ("lxc.idmap: u 0 1 2", "`idmap` blocks"),
            ("lxc.cap.dorp: a", "does not keep"),
            ("lxc.arch: a\\nlock: b", "one line"),
        ] {
            lab.plan_fails(&container(200, &format!("lxc_config = [\"{line}\"]"))).assert_says(said);
        }
        lab.write("");
        lab.assert_no_writes();
    });
}

#[test]
fn raw_lines_change_and_a_snapshot_keeps_its_own() {
    anywhere(&[Need::Containers, Need::Ssh], |lab, [id]| {
        let hcl =
            |rest: &str| container(id, &format!("started = false; disk {{ datastore_id = \"$STORAGE\" }}; {rest}"));
        let path = format!("/nodes/$NODE/lxc/{id}");
        let held = || lab.get(&format!("{path}/config"))["lxc"].clone();
        let map = "idmap { type = \"uid\"; container_id = 0; host_id = 100000; size = 65536 }";
        let of_map = json!(["lxc.idmap", "u 0 100000 65536"]);
        lab.apply(&hcl(&format!(
            "{map}; lxc_config = [\"lxc.cap.drop =\", \"lxc.mount.entry: /a $(b) 'c' none bind 0 0\"]"
        )));
        assert_eq!(held(), json!([of_map, ["lxc.cap.drop", ""], ["lxc.mount.entry", "/a $(b) 'c' none bind 0 0"]]));
        if !is_real() {
            lab.api("POST", &format!("{path}/snapshot"), json!({"snapname": "before"}));
        }
        lab.apply(&hcl(&format!("{map}; lxc_config = [\"lxc.apparmor.profile: unconfined\"]")));
        assert_eq!(held(), json!([of_map, ["lxc.apparmor.profile", "unconfined"]]));
        lab.apply(&hcl(map));
        assert_eq!(held(), json!([of_map]));
    });
}

#[test]
fn raw_lines_restart_a_container_and_are_imported() {
    scenario(|lab| {
        lab.add_images();
        lab.apply(&container(200, ""));
        lab.apply(&container(200, "lxc_config = [\"lxc.cap.drop: mknod\"]")).assert_says("will be restarted");
        assert_eq!(lab.starts(200), 2);
        let (address, _) = lab.instances().remove(0);
        lab.reimport(&address, "pve1/200");
    });
}
