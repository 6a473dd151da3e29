//! The mistakes of a first run each get one error that says what to change.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn each_mistake_gets_one_error_with_its_cure() {
    on_every_cli(|lab| {
        let fails = |hcl: &str, phrases: &[&str]| {
            let run = lab.apply_fails(hcl);
            assert_eq!(run.errors().len(), 1, "{}", run.text);
            for phrase in phrases {
                run.assert_says(phrase);
            }
        };
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        for (arguments, phrases) in [
            (format!("endpoint = \"https://{closed}/\""), ["annot connect", "endpoint"]),
            ("insecure = false".to_owned(), ["certificate", "ca_certificate"]),
            ("api_token = \"root@pam!sim=wrong\"".to_owned(), ["did not accept", "api_token"]),
        ] {
            lab.provider(&arguments);
            fails(&vm(100, ""), &phrases);
        }
        lab.provider("");
        fails(&vm(100, "node_name = \"pve9\""), &["pve9", "node_name"]);
        fails(&vm(100, "disk { interface = \"scsi0\"; datastore_id = \"nowhere\" }"), &["nowhere", "datastore_id"]);
        lab.control("PUT", "storages/local", json!({"content": ["iso"]}));
        fails(&snippet("a", "\"a\""), &["does not take `snippets`", "pvesm set local"]);
        lab.log_in_as(json!({"user": "ci@pve", "grants": {"/": ["Administrator"]}, "without": ["VM.Config.CPU"]}));
        fails(&vm(100, ""), &["Grant", "VM.Config.CPU"]);
        lab.write("");
    });
}

/// Has Proxmox refuse one parameter of the next write to `path`, quoting `quoted`.
fn refuse(lab: &Lab, method: &str, path: &str, parameter: &str, quoted: &str) {
    lab.fault(json!({"method": method, "path": path, "effect": "error", "status": 400, "message": "Parameter verification failed.", "errors": {parameter: quoted}}));
}

/// The line of the configuration that the only error points at.
fn blamed_line(run: &Run) -> &str {
    assert_eq!(run.errors().len(), 1, "{}", run.text);
    let source = run.text.rsplit_once("on main.tf line ").unwrap().1.lines().nth(1).unwrap();
    source.split_once(':').unwrap().1.trim()
}

#[test]
fn a_refused_parameter_points_at_its_argument_in_every_kind_of_resource() {
    scenario(|lab| {
        lab.add_images();
        let cards = "network_device { }; network_device { mtu = 1400 }";
        let mount = "mount_point { path = \"/a\"; volume = \"local-lvm\"; size = \"1G\"; quota = true }";
        let download =
            "datastore_id = \"local\"; content_type = \"iso\"; url = \"https://a.test/a.iso\"; file_name = \"b.iso\"";
        let sub_key = |name: &str| format!("invalid format - format error\n{name}: no\n");
        for (hcl, path, parameter, problem, line) in [
            (vm(100, "cpu { cores = 3 }"), "/nodes/pve1/qemu", "cores", "no".to_owned(), "cores = 3"),
            (vm(100, cards), "/nodes/pve1/qemu", "net1", sub_key("net1.mtu"), "mtu = 1400"),
            (vm(100, &disk("scsi3", "ssd = true")), "/nodes/pve1/qemu", "scsi3", sub_key("scsi3.ssd"), "ssd = true"),
            (container(100, mount), "/nodes/pve1/lxc", "mp0", sub_key("mp0.quota"), "quota = true"),
            (
                on_node("proxmox_network_linux_bridge", "a", "name = \"vmbr7\"; mtu = 1400"),
                "/nodes/pve1/network",
                "mtu",
                "no".to_owned(),
                "mtu = 1400",
            ),
            (
                on_node("proxmox_download_file", "a", download),
                "*/download-url",
                "filename",
                "no".to_owned(),
                "file_name = \"b.iso\"",
            ),
            (
                resource("proxmox_virtual_environment_pool", "a", "pool_id = \"a\""),
                "/pools",
                "poolid",
                "no".to_owned(),
                "pool_id = \"a\"",
            ),
        ] {
            refuse(lab, "POST", path, parameter, &problem);
            assert_eq!(blamed_line(&lab.apply_fails(&hcl)), line, "{parameter}");
        }
        lab.apply(&vm(100, ""));
        refuse(lab, "PUT", "*/config", "keyboard", "no");
        assert_eq!(blamed_line(&lab.apply_fails(&vm(100, "keyboard_layout = \"xx\""))), "keyboard_layout = \"xx\"");
        lab.destroy();
    });
}

#[test]
fn a_secret_that_proxmox_quotes_is_masked() {
    scenario(|lab| {
        lab.add_images();
        lab.file("secret", "hunter22");
        let account = "initialization { user_account { password = file(\"secret\") } }";
        for (hcl, path) in [(vm(100, account), "/nodes/pve1/qemu"), (container(100, account), "/nodes/pve1/lxc")] {
            refuse(lab, "POST", path, "name", "'hunter22' is too weak");
            lab.apply_fails(&hcl).assert_says("'(sensitive)' is too weak").assert_silent_on("hunter22");
        }
        lab.write("");
    });
}

#[test]
fn a_name_that_reads_like_a_refusal_is_only_a_name() {
    scenario(|lab| {
        let user = resource("proxmox_virtual_environment_user", "a", "user_id = \"already@pve\"; keys = \"0\"");
        let token = "user_id = proxmox_virtual_environment_user.a.user_id; token_name = \"aa\"";
        lab.api("POST", "/pools", json!({"poolid": "already"}));
        let guest = vm(100, "pool_id = \"already\"");
        lab.apply(&(user + &resource("proxmox_user_token", "a", token) + &snippet("already", "\"a\"") + &guest));
        lab.api("DELETE", "/access/users/already@pve", json!({}));
        lab.api("PUT", "/pools", json!({"poolid": "already", "vms": "100", "delete": 1}));
        lab.api("DELETE", "/pools", json!({"poolid": "already"}));
        lab.apply_fails(&guest).assert_says("create the pool first");
        lab.destroy();
        assert_eq!((lab.vmids(), lab.volumes("pve1")), (vec![], vec![]));
    });
}
