//! The grants and the sudoers rules that Ferrox recommends are enough.

use serde_json::json;

use super::*;

/// Carries out the `pveum` commands in a cure.
fn follow(lab: &Lab, cure: &str) {
    for command in cure.split(", and with").next().unwrap().split("; ") {
        match command.split(' ').collect::<Vec<_>>()[..] {
            ["pveum", "role", "add", name, "--privs", privileges] => {
                lab.api("POST", "/access/roles", json!({"roleid": name, "privs": privileges}))
            }
            ["pveum", "acl", "modify", path, "--roles", roles, "--users", user] => {
                lab.api("PUT", "/access/acl", json!({"path": path, "roles": roles, "users": user.trim_matches('\'')}))
            }
            _ => panic!("{command}"),
        };
    }
}

/// The cures that `doctor` gives for one check, if that has this status.
fn cures(lab: &Lab, check: &str, status: &str) -> Vec<String> {
    let nodes = [1, 2, 3].map(|node| format!("--ssh-node=pve{node}=127.0.0.{node}:{}", lab.sim.ssh_port()));
    let output = lab.command(PROVIDER).args(["doctor", "--json"]).args(nodes).output().unwrap();
    let findings: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    let found = findings.iter().filter(|finding| finding["check"] == check && finding["status"] == status);
    found.map(|finding| finding["cure"].as_str().unwrap().to_owned()).collect()
}

/// The commands that `doctor` tells a user without sudo to allow.
pub fn recommended_sudo_rules(lab: &Lab) -> Vec<String> {
    lab.control("PUT", "ssh/users/plain", json!({"password": lab.sim.password(), "sudo": []}));
    lab.set_env("PROXMOX_VE_SSH_USERNAME", Some("plain"));
    let cure = cures(lab, "sudo", "failed").remove(0);
    cure.split('\'').nth(1).unwrap().split_once("NOPASSWD: ").unwrap().1.split(", ").map(str::to_owned).collect()
}

/// The commands in the guide's sudoers lines.
pub fn documented_sudo_rules() -> Vec<String> {
    let guide = include_str!("../../../docs/guides/privileges.md");
    guide.lines().filter_map(|line| Some(line.split_once("NOPASSWD: ")?.1.to_owned())).collect()
}

#[test]
fn what_doctor_recommends_is_enough() {
    on_every_release(|lab| {
        lab.add_images();
        lab.log_in_as(json!({"user": "ci@pve", "grants": {"/access": ["PVEAuditor"]}}));
        cures(lab, "privileges", "failed").iter().for_each(|cure| follow(lab, cure));
        assert_eq!(cures(lab, "privileges", "failed"), [""; 0]);
        lab.control(
            "PUT",
            "ssh/users/plain",
            json!({"password": lab.sim.password(), "sudo": recommended_sudo_rules(lab)}),
        );
        let image = "datastore_id = \"local\"; content_type = \"import\"; file_name = \"a.qcow2\"; url = \"https://127.0.0.1:9/a\"";
        let files = on_node("proxmox_download_file", "a", image) + &snippet("a", "\"#cloud-config\"");
        let template = vm(900, &(disk("scsi0", "import_from = proxmox_download_file.a.id") + CARD + "template = true"));
        let clone = |node: &str| {
            let body = "migrate = true; tags = [\"a\"]; agent { enabled = true }; initialization { }";
            vm(100, &format!("node_name = \"{node}\"; clone {{ vm_id = {VM}.v900.vm_id }}; {body}"))
        };
        let plain = |node| format!("{files}{template}{}{}", clone(node), container(101, ""));
        assert_eq!(lab.apply(&plain("pve1")).warnings(), [""; 0]);
        lab.apply(&plain("pve2"));

        lab.make("/pools/team", json!({"poolid": "team"}));
        lab.make("/cluster/mapping/usb/stick", json!({"id": "stick", "map": ["node=pve1,id=1a86:7523"]}));
        cures(lab, "privileges", "warning").iter().for_each(|cure| follow(lab, cure));
        assert_eq!([cures(lab, "privileges", "failed"), cures(lab, "privileges", "warning")], [[""; 0]; 2]);
        let special =
            "pool_id = \"team\"; startup { order = 1 }; cdrom { file_id = \"cdrom\" }; usb { mapping = \"stick\" }";
        let privileged = container(103, "").replace("unprivileged = true", "unprivileged = false");
        assert_eq!(lab.apply(&(plain("pve2") + &vm(102, special) + &privileged)).warnings(), [""; 0]);
        lab.destroy();
    });
}

#[test]
fn the_sudoers_lines_of_the_guide_are_enough() {
    scenario(|lab| {
        lab.add_images();
        lab.control("PUT", "nodes/pve1/volumes/local:iso/a.img", json!({"size": 65536, "virtual_size": 1 << 30}));
        lab.control("PUT", "ssh/users/plain", json!({"password": lab.sim.password(), "sudo": documented_sudo_rules()}));
        lab.set_env("PROXMOX_VE_SSH_USERNAME", Some("plain"));
        let id_map = "idmap { type = \"uid\"; container_id = 0; host_id = 100000; size = 65536 }";
        let image = disk("scsi0", "file_id = \"local:iso/a.img\"; discard = \"on\"");
        lab.apply(&(snippet("a", "\"a\"") + &vm(100, &image) + &container(101, id_map)));
        assert!(lab.control("GET", "ssh", Value::Null)["commands"].to_string().matches("sudo -n").count() >= 5);
    });
}

#[test]
fn rights_on_one_pool_are_enough_for_its_guests() {
    on_every_release(|lab| {
        lab.add_images();
        lab.make("/pools/team", json!({"poolid": "team"}));
        lab.make_template(900, json!({"scsi0": "local-zfs:1", "pool": "team"}));
        lab.make_vm(500, json!({"scsi0": "local-zfs:1"}));
        lab.api("PUT", "/pools", json!({"poolid": "team", "storage": "local-zfs,local"}));
        let grants = json!({"/pool/team": ["PVEVMAdmin", "PVEDatastoreUser", "PVEPoolUser"], "/sdn/zones/localnetwork/vmbr0": ["PVESDNUser"]});
        lab.log_in_as(json!({"user": "team@pve", "grants": grants}));
        lab.provider("preflight = \"error\"");
        let hcl = |tag: &str, size: u8| {
            let common = format!("pool_id = \"team\"; tags = [\"{tag}\"]; memory {{ dedicated = {size}00 }}; ");
            let system = disk("scsi0", &format!("size = {size}"));
            vm(100, &format!("{common}{CARD}{system}"))
                + &on_node(VM, "clone", &format!("{common}clone {{ vm_id = 900 }}; {system}"))
                + &container(200, &format!("{common}{ROOT_DISK}"))
                + &rules("a", &format!("vm_id = {VM}.v100.vm_id"), &[22])
        };
        lab.apply(&hcl("a", 1));
        lab.apply(&hcl("b", 2));
        replace(lab, &format!("{VM}.v100"));
        lab.reimport(&format!("{VM}.v100"), "100");
        lab.destroy();
        assert_eq!((lab.vmids(), lab.disks("pve1").len()), (vec![500, 900], 2));
    });
}

#[test]
fn a_password_in_the_providers_urls_is_never_printed() {
    scenario(|lab| {
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let urls = [
            format!("https://a:hunter2@{closed}/"),
            "https://a:hunter2@[/".to_owned(),
            "a:hunter2@127.0.0.1:9".to_owned(),
        ];
        for url in &urls {
            lab.set_env("TF_VAR_url", Some(url));
            for argument in ["endpoint = var.url", "fallback_endpoints = [var.url]", "proxy_url = var.url"] {
                lab.provider(argument);
                let plan = lab.plan_of("variable \"url\" {\nsensitive = true\n}\ndata \"proxmox_version\" \"a\" {}\n");
                plan.assert_silent_on("hunter2");
                assert_ne!(plan.errors(), [""; 0], "{argument} with {url}");
            }
        }
        lab.provider("");
    });
}
