//! What bpg's provider has added between 0.112 and 0.123 for guests and for the provider block.

use pve_sim::Release;
use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

#[test]
fn a_token_sets_what_only_root_may_with_a_ticket_signed_over_ssh() {
    anywhere(&[Need::Ssh, Need::Disposable], |lab, [id]| {
        let hcl = vm(id, "started = false; kvm_arguments = \"-no-reboot\"");
        lab.set_env("PROXMOX_VE_SSH_ROOT_TICKET", Some("true"));
        lab.apply(&hcl).assert_silent_on("Only root@pam");
        lab.assert_config(id, json!({"args": "-no-reboot"}));
        lab.set_env("PROXMOX_VE_SSH_ROOT_TICKET", None);
        lab.apply_fails(&hcl.replace("-no-reboot", "-no-hpet")).assert_says("Only root@pam");
        lab.write(&hcl);
    });
}

#[test]
fn headers_come_from_their_variable() {
    scenario(|lab| {
        lab.set_env("PROXMOX_VE_API_HEADERS", Some("X-Gate"));
        let hcl = "data \"proxmox_version\" \"a\" {}";
        lab.plan_fails(hcl).assert_says("PROXMOX_VE_API_HEADERS must be");
        // Proxmox hangs up on this much.
        lab.set_env("PROXMOX_VE_API_HEADERS", Some(&format!("X-Gate=a, X-Long={}", "b".repeat(9000))));
        lab.plan_fails(hcl).assert_silent_on("bbbb");
        lab.set_env("PROXMOX_VE_API_HEADERS", Some("X-Gate=a=b, X-Other=c"));
        lab.apply(hcl);
    });
}

#[test]
fn a_wait_counts_only_the_networks_and_interfaces_named() {
    scenario(|lab| {
        lab.add_images();
        let hcl = |vmid, filter: &str| {
            let addresses = "initialization { ip_config { ipv4 { address = \"192.0.2.5/24\" } } }";
            container(
                vmid,
                &format!(
                    "network_interface {{ name = \"eth0\" }}; {addresses}; wait_for_ip {{ timeout = \"1s\"; {filter} }}"
                ),
            )
        };
        let run = lab.apply(&hcl(200, "cidrs = [\"192.0.2.0/24\"]; interfaces = [\"eth.\"]"));
        run.assert_silent_on("got no address");
        lab.apply(&hcl(201, "cidrs = [\"198.51.100.0/24\"]")).assert_says("got no address within 1s");
        lab.apply(&hcl(202, "interfaces = [\"eth\"]")).assert_says("got no address within 1s");
        let agent = "agent { enabled = true; timeout = \"1s\"; wait_for_ip { cidrs = [\"198.51.100.0/24\"] } }";
        lab.apply(&vm(100, &format!("network_device {{ }}; {agent}"))).assert_says("without the address waited for");
    });
}

#[test]
fn a_container_without_a_limit_on_cores_keeps_none_after_a_switch() {
    scenario(|lab| {
        lab.add_images();
        lab.apply(&container(200, "cpu { cores = 0 }"));
        lab.assert_config(200, json!({"cores": null}));
        // As bpg's provider leaves it: no record of ours, and arguments that this one has never had.
        let mut state = lab.state_file();
        let instance = &mut state["resources"][0]["instances"][0];
        instance.as_object_mut().unwrap().remove("private");
        (instance["attributes"]["apply_impact"], instance["attributes"]["cpu"]) = (json!(null), json!([]));
        instance["attributes"]["unheard_of"] = json!(1);
        lab.file("terraform.tfstate", state.to_string());
        lab.write(&container(200, ""));
        lab.assert_empty_plan();
        lab.apply(&container(200, "tags = [\"a\"]"));
        lab.assert_config(200, json!({"cores": null, "tags": "a"}));
    });
}

#[test]
fn a_mount_point_goes_to_another_volume_and_a_destroy_can_sweep() {
    on_release(Release::V9_2, |lab| {
        lab.add_images();
        let allocate = |vmid: u32, name: &str| {
            let params = json!({"vmid": vmid, "filename": format!("vm-{vmid}-{name}"), "size": "1G"});
            lab.api("POST", "/nodes/pve1/storage/local-lvm/content", params).as_str().unwrap().to_owned()
        };
        let volumes = ["a", "b"].map(|name| allocate(900, name));
        for volume in &volumes {
            let mount = format!("path = \"/data\"; volume = \"{volume}\"; keep_attributes = true; idmap = \"u:1:2:1\"");
            lab.apply(&container(
                200,
                &format!("delete_unreferenced_disks_on_destroy = true; mount_point {{ {mount} }}"),
            ))
            .assert_silent_on("must be replaced");
            lab.assert_config(200, json!({"mp0": format!("{volume},keepattrs=1,idmap=u:1:2:1")}));
        }
        allocate(200, "stray");
        lab.destroy();
        assert_eq!(lab.disks("pve1"), volumes);
    });
}

#[test]
fn a_bootstrap_boots_once_and_leaves_no_data_behind() {
    on_every_cli(|lab| {
        let machine = vm(
            100,
            "started = false; agent { enabled = true }; network_device { }; disk { interface = \"scsi0\" }; lifecycle { ignore_changes = [started] }",
        );
        lab.apply(&machine);
        let hcl = |rest: &str| {
            machine.clone()
                + &resource(
                    "proxmox_cloudinit_bootstrap",
                    "a",
                    &format!("vm_id = 100; datastore_id = \"local\"; {rest}"),
                )
        };
        lab.apply_fails(&hcl("user_data = \"a\"; interface = \"scsi0\"")).assert_says("scsi0 is in use");
        let order = lab.get("/nodes/pve1/qemu/100/config")["boot"].clone();
        lab.apply(&hcl("user_data = \"#cloud-config\""));
        lab.assert_config(100, json!({"ide0": "none,media=cdrom", "boot": order}));
        assert_eq!((lab.starts(100), lab.volumes("pve1").len()), (1, 1));
        assert_eq!(lab.state("proxmox_cloudinit_bootstrap.a")["ipv4_addresses"].as_object().unwrap().len(), 1);
        lab.plan_fails(&hcl("user_data = \"other\"")).assert_says("`user_data` cannot change");
        lab.apply(&hcl("user_data = \"#cloud-config\"; timeout = 60"));
        assert_eq!(lab.starts(100), 1);
    });
}
