//! What is refused at plan, and what is not.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn a_bad_argument_is_refused_at_its_line() {
    anywhere_on_every_cli(&[], |lab, [id]| {
        let run = lab.plan_fails(&vm(id, "bios = \"uefi\""));
        run.assert_says("on main.tf line 3").assert_says("It must be one of `seabios`, `ovmf`");
        lab.plan_fails(&vm(id, &format!("clone {{ vm_id = {id} }}"))).assert_says("cannot be a clone of itself");
    });
}

#[test]
fn import_from_cannot_read_iso_content() {
    anywhere(&[], |lab, [id]| {
        let hcl = vm(id, r#"disk { interface = "scsi0"; import_from = "local:iso/a.img" }"#);
        lab.plan_fails(&hcl).assert_says("`import_from` cannot read this file").assert_says("file_id");
    });
}

#[test]
fn proxmox_judges_the_cpu_type() {
    anywhere(&[], |lab, [id]| {
        lab.apply(&vm(id, r#"started = false; cpu { type = "GraniteRapids"; cores = 2 }"#));
        lab.assert_config(id, json!({"cpu": "GraniteRapids", "cpuunits": null}));
        lab.apply_fails(&vm(id, r#"started = false; cpu { type = "Z80"; cores = 2 }"#)).assert_says("Z80");
        lab.destroy();
    });
}

#[test]
fn text_stays_text_or_is_refused() {
    anywhere(&[Need::Bridge], |lab, [id, other]| {
        let text = "a\"b,c=d $(reboot) `x` ../y\n#line two: 100%25 &z=1 é";
        let password = text.replace('\n', " ");
        let account =
            format!("initialization {{ datastore_id = \"$STORAGE\"; user_account {{ password = {password:?} }} }}");
        let first = vm(id, &format!("description = {text:?}; smbios {{ serial = {text:?} }}; {account}"));
        lab.apply(&first);
        assert_eq!(
            lab.get(&format!("/nodes/$NODE/qemu/{id}/config"))["description"].as_str().unwrap().trim_end(),
            text
        );
        assert!(is_real() || lab.has_password(id, &password));
        for body in [
            r#"name = "a,b=c""#,
            r#"network_device { bridge = "$BRIDGE,tag=5" }"#,
            r#"tags = ["$(a)"]"#,
            r#"pool_id = "$NAME_PREFIX-/../a""#,
        ] {
            let before = lab.guest(id)["config"].clone();
            lab.apply_fails(&(first.clone() + &vm(other, body)));
            assert_eq!((lab.vmids(), &lab.guest(id)["config"]), (vec![id], &before), "{body}");
        }
        lab.destroy();
    });
}
