//! A clone keeps what its configuration does not set.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

fn make_template(lab: &Lab, vmid: u32) {
    let config = json!({
        "name": "debian", "tags": "base;linux", "bios": "ovmf", "machine": "q35", "keyboard": "de", "cpu": "host", "cores": 2,
        "scsihw": "virtio-scsi-single", "scsi0": "local-zfs:4,cache=writeback,discard=on,iothread=1,ssd=1",
        "efidisk0": "local:1,efitype=4m,format=qcow2", "ide2": "none,media=cdrom", "boot": "order=ide2;scsi0",
        "net0": "virtio,bridge=vmbr0",
    });
    lab.make_template(vmid, config);
}

#[test]
fn a_clone_gets_its_settings_before_it_starts_and_keeps_the_rest() {
    scenario(|lab| {
        make_template(lab, 9000);
        let own = r#"cpu { cores = 4 }; disk { interface = "scsi0"; size = 20 }; boot_order = ["scsi0"]"#;
        lab.apply(&vm(100, &format!("clone {{ vm_id = 9000 }}; {own}")));
        let kept =
            json!({"bios": "ovmf", "machine": "q35", "keyboard": "de", "cpu": "host", "scsihw": "virtio-scsi-single"});
        lab.assert_config(100, kept);
        let disk = "local-zfs:vm-100-disk-0,cache=writeback,discard=on,iothread=1,ssd=1,size=20G";
        lab.assert_config(100, json!({"cores": 4, "scsi0": disk, "boot": "order=scsi0", "description": null}));
        assert_eq!((lab.count("PUT", "resize"), &lab.guest(100)["starts"]), (1, &json!(1)));

        lab.apply(&vm(100, "clone { vm_id = 9000 }"));
        lab.assert_config(100, json!({"cores": 2, "scsi0": disk}));
    });
}

#[test]
fn a_clone_of_a_local_template_reaches_another_node() {
    scenario(|lab| {
        make_template(lab, 9000);
        lab.apply(&vm(100, r#"node_name = "pve2"; clone { vm_id = 9000; datastore_id = "local-lvm" }"#));
        assert_eq!((&lab.guest(100)["node"], &lab.guest(100)["status"]), (&json!("pve2"), &json!("running")));
        assert_eq!(lab.volumes("pve2"), ["local-lvm:vm-100-disk-0", "local-lvm:vm-100-disk-1"]);
    });
}

#[test]
fn locks_and_a_volume_that_shows_late_are_waited_out() {
    scenario(|lab| {
        make_template(lab, 9000);
        let message = "can't lock file '/var/lock/qemu-server/lock-133.conf' - got timeout";
        lab.fault(json!({"path": "*/clone", "effect": "task_error", "message": message, "times": 3}));
        lab.fault(json!({"method": "PUT", "path": "*/config", "effect": "error", "message": message, "times": 3}));
        lab.fault(json!({"path": "*/resize", "effect": "task_error", "message": "volume 'local-zfs:vm-100-disk-0' does not exist", "times": 2}));
        lab.apply(&on_node(VM, "many", r#"count = 8; clone { vm_id = 9000 }; disk { interface = "scsi0"; size = 9 }"#));
        assert_eq!((lab.vmids().len(), lab.volumes("pve1").len()), (9, 18));
    });
}

#[test]
fn two_runs_of_fifty_clones_share_the_automatic_vmids() {
    scenario(|lab| {
        make_template(lab, 9000);
        let apply = |lab: &Lab, name: &str| {
            lab.write(&on_node(
                VM,
                "many",
                &format!("count = 50; name = \"{name}\"; clone {{ vm_id = 9000; full = false }}"),
            ));
            lab.start(&["apply", "-auto-approve", "-parallelism=50"])
        };
        lab.in_another_folder(|other| {
            for run in [apply(lab, "one"), apply(other, "two")] {
                run.wait().expect(0);
            }
        });
        let named = |name: &str| lab.vmids().iter().filter(|vmid| lab.guest(**vmid)["config"]["name"] == name).count();
        assert_eq!((named("one"), named("two"), lab.vmids().len()), (50, 50, 101));
    });
}

#[test]
fn a_template_is_found_by_name_or_tag_and_a_new_one_replaces_nothing() {
    scenario(|lab| {
        let clones = vm(100, "clone { name = \"debian\" }") + &vm(101, "clone { tags = [\"linux\", \"base\"] }");
        lab.apply_fails(&clones).assert_says("Error: No template has the name debian");
        make_template(lab, 9000);
        lab.apply(&clones);
        lab.assert_config(101, json!({"machine": "q35"}));
        make_template(lab, 9001);
        lab.assert_empty_plan();
        lab.apply_fails(&(clones + &vm(102, "clone { name = \"debian\" }"))).assert_says("9000").assert_says("9001");
        lab.destroy();
    });
}

#[test]
fn the_smaller_types_manage_only_what_they_name() {
    scenario(|lab| {
        make_template(lab, 9000);
        let hcl = |cores: u32, rest: &str| {
            let cpu = format!("cpu = {{ cores = {cores} }}");
            on_node("proxmox_vm", "a", &format!("id = 100; {cpu}"))
                + &on_node(
                    "proxmox_cloned_vm",
                    "a",
                    &format!("id = 101; clone = {{ source_vm_id = 9000 }}; {cpu}; {rest}"),
                )
        };
        lab.apply(&hcl(
            3,
            "disk = { scsi0 = { size_gb = 6 } }; network = { net1 = { bridge = \"vmbr0\"; model = \"virtio\" } }",
        ));
        lab.assert_config(101, json!({"cores": 3, "cpu": "host", "scsi0": "size=6G,ssd=1", "net1": "bridge=vmbr0"}));
        lab.apply(&hcl(4, "delete = { network = [\"net0\"] }"));
        lab.assert_config(100, json!({"cores": 4}));
        let config = lab.get("/nodes/pve1/qemu/101/config");
        assert_eq!((&config["cores"], config.get("net0"), config["net1"].is_string()), (&json!(4), None, true));
        lab.reimport("proxmox_vm.a", "pve1/100");
        lab.destroy();
        assert_eq!(lab.vmids(), [9000]);
    });
}

#[test]
fn a_disk_smaller_than_the_templates_is_warned_of_at_plan() {
    scenario(|lab| {
        make_template(lab, 9000);
        let plan = |size: u32| {
            lab.plan_of(&vm(100, &format!("clone {{ vm_id = 9000 }}; disk {{ interface = \"scsi0\"; size = {size} }}")))
        };
        assert_eq!(plan(3).warnings(), ["scsi0 cannot shrink from 4G to 3G"]);
        assert_eq!(plan(4).warnings(), [""; 0]);
    });
}
