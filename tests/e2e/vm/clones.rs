//! A clone keeps what its configuration does not set.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

fn make_template(lab: &Lab, vmid: u32) {
    let config = json!({
        "name": "$NAME_PREFIX-debian", "tags": "$NAME_PREFIX-base;linux", "bios": "ovmf", "machine": "q35", "keyboard": "de", "cpu": "max", "cores": 2,
        "scsihw": "virtio-scsi-single", "scsi0": "$STORAGE:4,cache=writeback,discard=on,iothread=1,ssd=1",
        "efidisk0": "$STORAGE:1,efitype=4m", "ide2": "none,media=cdrom", "boot": "order=ide2;scsi0",
        "net0": "virtio,bridge=$BRIDGE",
    });
    lab.make_template(vmid, config);
}

#[test]
fn a_clone_gets_its_settings_before_it_starts_and_keeps_the_rest() {
    anywhere(&[Need::Bridge], |lab, [id, template]| {
        make_template(lab, template);
        let clone = format!("clone {{ vm_id = {template} }}");
        let own = r#"cpu { cores = 1 }; disk { interface = "scsi0"; size = 6 }; boot_order = ["scsi0"]"#;
        let run = lab.apply(&vm(id, &format!("{clone}; {own}")));
        let kept =
            json!({"bios": "ovmf", "machine": "q35", "keyboard": "de", "cpu": "max", "scsihw": "virtio-scsi-single"});
        lab.assert_config(id, kept);
        let disk = "cache=writeback,discard=on,iothread=1,ssd=1,size=6G";
        lab.assert_config(id, json!({"cores": 1, "scsi0": disk, "boot": "order=scsi0", "description": null}));
        assert_eq!((lab.count("PUT", "resize"), lab.count("POST", "status/start")), (1, 1), "{}", run.text);

        lab.apply(&vm(id, &clone));
        lab.assert_config(id, json!({"cores": 2, "scsi0": disk}));
        assert!(lab.disks("$NODE").contains(&fill(&format!("$STORAGE:vm-{id}-disk-0"))));
    });
}

#[test]
fn a_clone_of_a_local_template_reaches_another_node() {
    anywhere(&[Need::Bridge, Need::OtherNode, Need::OtherStorage], |lab, [id, template]| {
        make_template(lab, template);
        let clone = format!("clone {{ vm_id = {template}; datastore_id = \"$OTHER_STORAGE\" }}");
        lab.apply(&vm(id, &format!("node_name = \"$OTHER_NODE\"; {clone}")));
        assert_eq!([&lab.guest(id)["node"], &lab.guest(id)["status"]], [&fill("$OTHER_NODE"), "running"]);
        assert_eq!(lab.disks("$OTHER_NODE"), [0, 1].map(|n| fill(&format!("$OTHER_STORAGE:vm-{id}-disk-{n}"))));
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
    anywhere(&[Need::Bridge], |lab, [by_name, by_tag, third, old, new]| {
        let named = "started = false; clone { name = \"$NAME_PREFIX-debian\" }";
        let clones =
            vm(by_name, named) + &vm(by_tag, "started = false; clone { tags = [\"linux\", \"$NAME_PREFIX-base\"] }");
        lab.apply_fails(&clones).assert_says("Error: No template has the name $NAME_PREFIX-debian");
        make_template(lab, old);
        lab.apply(&clones);
        lab.assert_config(by_tag, json!({"machine": "q35"}));
        make_template(lab, new);
        lab.assert_empty_plan();
        lab.apply_fails(&(clones + &vm(third, named))).assert_says(&old.to_string()).assert_says(&new.to_string());
        lab.destroy();
    });
}

#[test]
fn the_smaller_types_manage_only_what_they_name() {
    anywhere(&[Need::Bridge], |lab, [bare, cloned, template]| {
        make_template(lab, template);
        let hcl = |cores: u32, rest: &str| {
            let cpu = format!("cpu = {{ cores = {cores} }}");
            let source = format!("clone = {{ source_vm_id = {template} }}; stop_on_destroy = true");
            on_node("proxmox_vm", "a", &format!("id = {bare}; {cpu}"))
                + &on_node("proxmox_cloned_vm", "a", &format!("id = {cloned}; {source}; {cpu}; {rest}"))
        };
        lab.apply(&hcl(
            1,
            "disk = { scsi0 = { size_gb = 6 } }; network = { net1 = { bridge = \"$BRIDGE\"; model = \"virtio\" } }",
        ));
        lab.assert_config(
            cloned,
            json!({"cores": 1, "cpu": "max", "scsi0": "size=6G,ssd=1", "net1": "bridge=$BRIDGE"}),
        );
        lab.api("POST", &format!("/nodes/$NODE/qemu/{cloned}/status/stop"), json!({}));
        lab.apply(&hcl(2, "delete = { network = [\"net0\"] }"));
        lab.assert_config(bare, json!({"cores": 2}));
        lab.assert_config(cloned, json!({"cores": 2, "net0": null, "net1": "bridge=$BRIDGE"}));
        lab.reimport("proxmox_vm.a", &format!("$NODE/{bare}"));
        lab.destroy();
        assert_eq!(lab.vmids(), [template]);
    });
}

#[test]
fn a_disk_smaller_than_the_templates_is_refused_at_plan() {
    anywhere(&[Need::Bridge], |lab, [id, template]| {
        make_template(lab, template);
        let plan = |size: u32| {
            lab.plan_of(&vm(
                id,
                &format!("clone {{ vm_id = {template} }}; disk {{ interface = \"scsi0\"; size = {size} }}"),
            ))
        };
        assert_eq!(plan(3).errors(), ["scsi0 cannot shrink from 4G to 3G"]);
        assert_eq!(plan(4).warnings(), [""; 0]);
    });
}
