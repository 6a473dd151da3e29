//! Nothing is lost, and nothing happens that the plan did not show.

mod contract;
mod identity;
mod lasting_disks;
mod migration;
mod names;
mod preflight;
pub mod privileges;
mod replacement;
mod resuming;
mod volumes;

use serde_json::Value;

use crate::harness::hcl::*;
use crate::harness::*;

const OFF: &str = "started = false; ";
const RULES: &str = "proxmox_virtual_environment_firewall_rules";
const OPTIONS: &str = "proxmox_virtual_environment_firewall_options";
const ROOT_DISK: &str = "disk { datastore_id = \"$STORAGE\"; size = 1 }; ";

/// A `disk` block of 1 GiB for each slot.
fn disks(slots: &[&str]) -> String {
    slots.iter().map(|slot| disk(slot, "size = 1")).collect()
}

/// A `disk` block for a volume that exists.
fn attach(slot: &str, volid: &str) -> String {
    let (storage, path) = volid.split_once(':').unwrap();
    disk(slot, &format!("datastore_id = \"{storage}\"; path_in_datastore = \"{path}\"; size = 1"))
}

fn mount(path: &str, volume: &str) -> String {
    format!("mount_point {{ path = \"{path}\"; volume = \"{volume}\"; size = \"1G\" }}; ")
}

/// The volume that a key of the guest's config holds.
#[track_caller]
fn volid(lab: &Lab, vmid: u32, key: &str) -> String {
    let config = &lab.guest(vmid)["config"];
    config[key].as_str().unwrap_or_else(|| panic!("no {key} in {config}")).split(',').next().unwrap().to_owned()
}

/// The key under which a container mounts `path`.
#[track_caller]
fn mount_key(lab: &Lab, vmid: u32, path: &str) -> String {
    let config = lab.guest(vmid)["config"].as_object().unwrap().clone();
    let is_it =
        |value: &Value| value.as_str().is_some_and(|text| text.split(',').any(|part| part == format!("mp={path}")));
    config.into_iter().find(|(_, value)| is_it(value)).unwrap_or_else(|| panic!("no {path}")).0
}

/// One firewall rule for each port. `owner` is the argument that names the guest.
fn rules(name: &str, owner: &str, ports: &[u16]) -> String {
    let rule = |port| format!("rule {{ type = \"in\"; action = \"ACCEPT\"; proto = \"tcp\"; dport = \"{port}\" }}; ");
    on_node(RULES, name, &(ports.iter().map(rule).collect::<String>() + owner))
}

/// The ports in the rules of a guest on the first node, such as `qemu/100`.
fn ports(lab: &Lab, guest: &str) -> Vec<u16> {
    let rules = lab.get(&format!("/nodes/$NODE/{guest}/firewall/rules"));
    rules.as_array().unwrap().iter().map(|rule| rule["dport"].as_str().unwrap().parse().unwrap()).collect()
}

#[track_caller]
fn replace(lab: &Lab, address: &str) -> Run {
    let run = lab.run(&["apply", "-auto-approve", &format!("-replace={address}")]).expect(0);
    lab.assert_empty_plan();
    run
}
