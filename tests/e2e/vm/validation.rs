//! What is refused at plan, and what is not.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn a_bad_argument_is_refused_at_its_line() {
    on_every_cli(|lab| {
        let run = lab.plan_fails(&vm(100, "bios = \"uefi\""));
        run.assert_says("on main.tf line 3").assert_says("It must be one of `seabios`, `ovmf`");
        lab.plan_fails(&vm(100, "clone { vm_id = 100 }")).assert_says("cannot be a clone of itself");
    });
}

#[test]
fn import_from_cannot_read_iso_content() {
    scenario(|lab| {
        let hcl = vm(100, r#"disk { interface = "scsi0"; import_from = "local:iso/a.img" }"#);
        lab.plan_fails(&hcl).assert_says("`import_from` cannot read this file").assert_says("file_id");
    });
}

#[test]
fn proxmox_judges_the_cpu_type() {
    scenario(|lab| {
        lab.apply(&vm(100, r#"cpu { type = "GraniteRapids"; cores = 2 }"#));
        lab.assert_config(100, json!({"cpu": "GraniteRapids", "cpuunits": null}));
        lab.apply_fails(&vm(100, r#"cpu { type = "Z80"; cores = 2 }"#)).assert_says("Z80");
        lab.destroy();
    });
}

#[test]
fn text_stays_text_or_is_refused() {
    scenario(|lab| {
        let text = "a\"b,c=d $(reboot) `x` ../y\n#line two: 100%25 &z=1 é";
        let password = text.replace('\n', " ");
        let first = vm(
            100,
            &format!(
                "description = {text:?}; smbios {{ serial = {text:?} }}; initialization {{ user_account {{ password = {password:?} }} }}"
            ),
        );
        lab.apply(&first);
        assert_eq!(lab.get("/nodes/pve1/qemu/100/config")["description"].as_str().unwrap().trim_end(), text);
        assert!(lab.has_password(100, &password));
        for body in [
            r#"name = "a,b=c""#,
            r#"network_device { bridge = "vmbr0,tag=5" }"#,
            r#"tags = ["$(a)"]"#,
            r#"pool_id = "../a""#,
        ] {
            let before = lab.guest(100)["config"].clone();
            lab.apply_fails(&(first.clone() + &vm(101, body)));
            assert_eq!((lab.vmids(), &lab.guest(100)["config"]), (vec![100], &before), "{body}");
        }
        lab.destroy();
    });
}
