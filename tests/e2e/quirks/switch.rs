//! Where the state of bpg's provider and the cluster that it made do not say what the configuration says.

use serde_json::{Value, json};

use crate::harness::hcl::*;
use crate::harness::*;

/// Turns the state into that provider's, in which the resource of each name has these values.
fn hand_to_bpg(lab: &Lab, values: &Value) {
    let mut state = lab.state_file();
    for resource in state["resources"].as_array_mut().unwrap() {
        let own = &values[resource["name"].as_str().unwrap()];
        let instance = &mut resource["instances"][0];
        (instance["private"], instance["schema_version"]) = ("bnVsbA==".into(), 0.into());
        for (name, value) in own.as_object().into_iter().flatten() {
            *instance["attributes"].pointer_mut(&format!("/{name}")).unwrap() = value.clone();
        }
    }
    lab.file("terraform.tfstate", state.to_string());
}

#[test]
fn ebtables_stays_off_through_a_switch_and_later_edits() {
    scenario(|lab| {
        let hcl = |rest: &str| {
            resource("proxmox_virtual_environment_cluster_firewall", "a", &format!("input_policy = \"ACCEPT\"; {rest}"))
        };
        lab.apply(&hcl("ebtables = false"));
        hand_to_bpg(lab, &json!({}));
        lab.apply(&hcl("")).assert_says("No changes");
        lab.apply(&hcl("enabled = true"));
        assert_eq!(lab.get("/cluster/firewall/options")["ebtables"], 0);
        lab.apply(&hcl("ebtables = true"));
        assert_eq!(lab.get("/cluster/firewall/options")["ebtables"], 1);
    });
}

#[test]
fn acls_imply_extended_attributes() {
    scenario(|lab| {
        lab.api("POST", "/cluster/mapping/dir", json!({"id": "media", "map": ["node=pve1,path=/mnt"]}));
        let hcl = |flags: &str| vm(125, &format!("started = false; virtiofs {{ mapping = \"media\"; {flags} }}"));
        lab.apply(&hcl("expose_acl = true; expose_xattr = true"));
        lab.edit_vm(125, json!({"virtiofs0": "dirid=media,expose-acl=1"}));
        hand_to_bpg(lab, &json!({}));
        lab.assert_empty_plan();
        lab.plan_of(&hcl("expose_acl = true")).expect(0);
        lab.apply(&hcl("expose_acl = false; expose_xattr = true"));
        lab.assert_config(125, json!({"virtiofs0": "expose-acl=0,expose-xattr=1"}));
    });
}

#[test]
fn what_was_never_sent_stays_unsent_until_it_is_edited() {
    scenario(|lab| {
        lab.add_images();
        lab.make_template(
            9000,
            json!({"scsi0": "local-lvm:1", "scsihw": "virtio-scsi-single", "tags": "golden", "bios": "ovmf"}),
        );
        let clone = |rest: &str| vm(200, &format!("clone {{ vm_id = 9000 }}; {rest}"));
        let root =
            |rest: &str| container(201, &format!("started = false; disk {{ datastore_id = \"local-lvm\"; {rest} }}"));
        lab.apply(&(clone("") + &root("")));
        let rng = json!([{"source": "/dev/urandom", "max_bytes": 1024, "period": 1000}]);
        let defaults = json!({"scsi_hardware": "virtio-scsi-pci", "keyboard_layout": "en-us", "bios": "seabios", "tags": [], "rng": rng});
        // That state lacks what the clone inherited.
        hand_to_bpg(lab, &json!({"v200": {"name": "", "boot_order": [], "cpu": [], "disk": []}}));
        hand_to_bpg(lab, &json!({"v200": defaults, "c201": {"disk/0/replicate": false}}));

        let written = "scsi_hardware = \"virtio-scsi-pci\"; keyboard_layout = \"en-us\"; tags = []; rng { source = \"/dev/urandom\" }";
        let hcl = |written: &str| clone(written) + &root("replicate = false");
        lab.clear_requests();
        lab.apply(&hcl(written)).assert_says("No changes").assert_says("`scsi_hardware` is not in force");
        lab.assert_no_writes();
        lab.apply(&hcl(&format!("{written}; description = \"edited\"")));
        let untouched =
            json!({"scsihw": "virtio-scsi-single", "tags": "golden", "keyboard": null, "rng0": null, "bios": "ovmf"});
        lab.assert_config(200, untouched);
        lab.assert_config(201, json!({"rootfs": "!replicate"}));
        assert_eq!(lab.guest(200)["starts"], 1);

        let edited = written.replace("en-us", "de").replace("urandom\"", "urandom\"; period = 500");
        lab.apply(&hcl(&edited));
        lab.assert_config(
            200,
            json!({"keyboard": "de", "rng0": "/dev/urandom,period=500", "scsihw": "virtio-scsi-single"}),
        );
        // Someone else's change is drift like any other.
        lab.edit_vm(200, json!({"tags": "silver"}));
        lab.apply_again();
        lab.assert_config(200, json!({"tags": null}));
    });
}

#[test]
fn comments_that_it_escaped_plan_nothing() {
    scenario(|lab| {
        let hcl = |text: &str| {
            let body = format!(
                "comment = \"{text}\"; map = [{{ node = \"pve1\"; id = \"1a86:7523\"; comment = \"{text}\" }}]"
            );
            resource("proxmox_hardware_mapping_usb", "a", &format!("name = \"stick\"; {body}"))
        };
        // The last is how an earlier Ferrox stored a text that looks escaped.
        for (text, stored) in
            [("Zürich: 50%", "Z%C3%BCrich: 50%25"), ("東\\n京", "%E6%9D%B1%0A%E4%BA%AC"), ("5%25", "5%25")]
        {
            lab.apply(&hcl(text));
            let map = [format!("node=pve1,id=1a86:7523,description={stored}")];
            lab.api("PUT", "/cluster/mapping/usb/stick", json!({"description": stored, "map": map}));
            hand_to_bpg(lab, &json!({}));
            lab.assert_empty_plan();
        }
    });
}

#[test]
fn disks_that_it_kept_in_a_shared_state_are_not_detached() {
    scenario(|lab| {
        lab.make_template(9000, json!({"scsi0": "local-lvm:4", "scsi1": "local-lvm:2"}));
        let hcl = |rest: &str| vm(200, &format!("clone {{ vm_id = 9000 }}; {rest}"));
        lab.apply(&hcl(""));
        hand_to_bpg(lab, &json!({"v200": {"name": "", "scsi_hardware": "virtio-scsi-pci", "cpu": []}}));
        lab.apply(&hcl("")).assert_says("No changes").assert_says("scsi0, scsi1, which no `disk` block describes");
        lab.apply(&hcl("description = \"edited\""));
        lab.assert_config(200, json!({"scsi0": "size=4G", "scsi1": "size=2G", "unused0": null}));
        assert_eq!(lab.guest(200)["starts"], 1);
    });
}

#[test]
fn an_output_of_a_whole_clone_does_not_become_sensitive() {
    scenario(|lab| {
        lab.make_template(9000, json!({"ide2": "local-lvm:cloudinit", "ciuser": "ops", "sshkeys": "ssh-ed25519%20AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl%0A"}));
        let clone = |rest: &str| vm(200, &format!("clone {{ vm_id = 9000 }}; started = false; {rest}"));
        lab.apply(&clone(""));
        hand_to_bpg(lab, &json!({"v200": {"initialization": []}}));
        let output = spread(&format!("output \"vm\" {{ value = {VM}.v200 }}"));
        for rest in ["", "description = \"edited\""] {
            lab.apply(&(clone(rest) + &output));
        }
        let keys = lab.guest(200)["config"]["sshkeys"].clone();
        lab.apply(&clone("initialization { user_account { username = \"dev\" } }"));
        assert_eq!([&lab.guest(200)["config"]["ciuser"], &lab.guest(200)["config"]["sshkeys"]], [&json!("dev"), &keys]);
    });
}

#[test]
fn what_it_accepts_is_accepted_and_what_it_refuses_is_refused_at_plan() {
    scenario(|lab| {
        lab.add_images();
        let manual = "initialization { ip_config { ipv4 { address = \"manual\" }; ipv6 { address = \"manual\" } } }";
        let mount = |path: &str| {
            format!(
                "disk {{ datastore_id = \"local-lvm\" }}; mount_point {{ volume = \"local-lvm\"; size = \"2G\"; path = \"{path}\" }}"
            )
        };
        lab.apply(&(vm(200, manual) + &container(300, &mount("srv/data"))));
        lab.assert_config(200, json!({"ipconfig0": "ip=manual,ip6=manual"}));
        lab.assert_config(300, json!({"mp0": "mp=srv/data"}));
        let data = lab.content(300, "mp0");
        lab.apply(&(vm(200, manual) + &container(300, &mount("/srv/data"))));
        assert_eq!(lab.content(300, "mp0"), data);
        let map = "name = \"dongle\"; map = [{ node = \"pve1\"; id = \"1a86:7523\"; path = \"not-a-port\" }]";
        lab.plan_fails(&resource("proxmox_hardware_mapping_usb", "m", map)).assert_says("a bus and a port");
    });
}

#[test]
fn an_emptied_token_lets_roots_password_win_over_the_environment() {
    scenario(|lab| {
        lab.provider(&spread(&format!(
            "api_token = \"\"; username = \"root@pam\"; password = \"{}\"",
            lab.sim.password()
        )));
        lab.apply(&vm(200, "started = false; hostpci { device = \"hostpci0\"; id = \"0000:01:00.0\" }"));
        lab.assert_config(200, json!({"hostpci0": "0000:01:00.0"}));
    });
}

#[test]
fn what_it_keeps_on_removal_stays_and_empty_text_is_not_null() {
    scenario(|lab| {
        let hcl = |tags: &str, bridge: &str| {
            let read = "data \"proxmox_vm\" \"a\" { node_name = \"pve1\"; id = proxmox_vm.a.id }";
            let text = "output \"text\" { value = \"<${data.proxmox_vm.a.description}${proxmox_network_linux_bridge.b.comment}>\" }";
            on_node("proxmox_vm", "a", &format!("id = 200; {tags}"))
                + &on_node(
                    "proxmox_network_linux_bridge",
                    "b",
                    &format!("name = \"vmbr5\"; vlan_aware = true; {bridge}"),
                )
                + &spread(read)
                + &spread(text)
        };
        lab.apply(&hcl("tags = [\"web\"]", "vids = \"10 20\"; comment = \"uplink\""));
        lab.apply(&hcl("", "comment = \"\""));
        lab.assert_config(200, json!({"tags": "web"}));
        assert_eq!(lab.get("/nodes/pve1/network/vmbr5")["bridge_vids"], "10 20");
        assert_eq!(lab.state_file()["outputs"]["text"]["value"], "<>");
        lab.apply(&hcl("tags = []", "comment = \"\""));
        lab.assert_config(200, json!({"tags": null}));
    });
}

#[test]
fn a_containers_pool_stays_its_configurations() {
    scenario(|lab| {
        lab.add_images();
        lab.api("POST", "/pools", json!({"poolid": "lab"}));
        lab.apply(&container(300, "pool_id = \"lab\""));
        hand_to_bpg(lab, &json!({}));
        lab.apply_again().assert_says("No changes");
        lab.apply(&container(300, ""));
        assert_eq!(lab.guest(300)["pool"], json!(null));
    });
}

#[test]
fn a_password_that_cannot_be_checked_is_named_and_then_changes() {
    scenario(|lab| {
        let hcl = |name: &str, password: &str| {
            vm(
                100,
                &format!(
                    "started = false; name = \"{name}\"; initialization {{ user_account {{ password = \"{password}\" }} }}"
                ),
            )
        };
        let is_in_force = |password| {
            lab.control("POST", "guests/100/check-password", json!({"password": password}))["matches"] == true
        };
        lab.apply(&hcl("a", "first"));
        hand_to_bpg(lab, &json!({}));
        lab.apply_again().assert_says("No changes").assert_silent_on("is not sent");
        lab.apply(&hcl("b", "second")).assert_says("Cloud-init's password is not sent");
        assert!(is_in_force("first"));
        lab.apply(&hcl("b", "third"));
        assert!(is_in_force("third"));
    });
}
