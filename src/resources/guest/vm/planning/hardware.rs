//! How Proxmox keeps a VM.

use pve::guest::ConfigPatch;
use pve::guest::GuestKind;
use pve::{Params, Slot};
use tfplug::Diagnostic;

use super::drives::{self, DrivePlan};
use super::view;
use crate::resources::guest::planning::identity::Identity;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::volume_in;
use crate::resources::guest::planning::model::Hardware;
use crate::resources::guest::planning::step::refusals;
use crate::resources::guest::planning::step::{Goal, Step};
use crate::resources::guest::vm::kinds::{Hotplug, Machine};
use crate::table::{Edit, Keys};

pub struct Qemu;

impl Hardware for Qemu {
    fn kind(&self) -> GuestKind {
        GuestKind::Vm
    }

    fn expand(&self, config: &serde_json::Value) -> Keys {
        view::expand(&Keys::from_json(config))
    }

    fn identity(&self, view: &Keys) -> Identity {
        Identity {
            uuid: view.sub("smbios1", "uuid").unwrap_or_default(),
            macs: macs(view).into_iter().map(|(_, mac)| mac).collect(),
            traits: None,
        }
    }

    fn volumes(&self, view: &Keys) -> Vec<String> {
        let volume = |(key, text): (&str, &str)| match Key::of(key) {
            Key::Unused(_) => Some(text.to_owned()),
            key if key.is_drive() => volume_in(view, key).or_else(|| view.sub(key, "file")),
            _ => None,
        };
        view.iter().filter_map(volume).collect()
    }

    fn steps(&self, goal: &Goal<'_>) -> Result<Vec<Step>, Diagnostic> {
        let DrivePlan { reshapes: mut steps, mut patch, file_imports } = drives::plan(goal)?;
        add_settings(goal, &mut patch);
        steps.extend(Step::configuring(architecture_first(&mut patch)));
        // One write cannot both empty a slot and fill it.
        let refilled = patch.delete.extract_if(.., |key| patch.set.contains_key(key)).collect();
        steps.extend(Step::configuring(ConfigPatch { delete: refilled, is_slow: true, ..ConfigPatch::default() }));
        // Proxmox edits the boot order as drives come and go, and refuses one that names a missing drive.
        let is_unsettled = patch.is_slow || !file_imports.is_empty();
        let boot = patch.set.extract_if(.., |key, _| is_unsettled && key == "boot").collect();
        steps.extend(Step::configuring(patch));
        steps.extend(file_imports);
        steps.extend(Step::configuring(ConfigPatch { set: boot, ..ConfigPatch::default() }));
        Ok(steps)
    }

    fn departure(&self, goal: &Goal<'_>) -> ConfigPatch {
        let mut unplug = ConfigPatch::default();
        for key in Key::all_in(goal.live).filter(|key| leaves_first(goal, *key)) {
            match key {
                Key::Cdrom(_) if goal.wanted.get(key).is_some() => {
                    drop(unplug.set.insert(key.name(), "none,media=cdrom".to_owned()))
                }
                _ => unplug.delete.push(key.name()),
            }
        }
        unplug
    }

    fn tie(&self, goal: &Goal<'_>, key: Key<'_>) -> Option<String> {
        let cure = if key.is_host_device() { "Give it a `mapping`, or remove it" } else { "Remove it" };
        is_of_the_node(goal.live, key)
            .then(|| format!("{} is a device of its node. {cure} in the same apply.", key.name()))
    }

    fn needs_power_off(&self, goal: &Goal<'_>, step: &Step) -> Option<String> {
        match step {
            Step::Migrate { .. } => {
                let device = Key::all_in(goal.live).find(|key| bars_live_migration(goal, *key))?;
                Some(format!("a VM with the host's device {} cannot migrate while it runs", device.name()))
            }
            Step::Move { slot: Slot::Tpm, .. } => Some("a TPM's state cannot move while it is in use".to_owned()),
            Step::Configure(patch) => {
                let is_displaced = goal.live.get(Key::CloudInit).is_some()
                    && goal.wanted.get(Key::CloudInit).is_some()
                    && patch.delete.contains(&drives::slot_in(goal.live, Key::CloudInit).to_string());
                let mut imports = patch.set.iter().filter(|(_, text)| text.contains(",import-from="));
                let displaced = is_displaced.then(|| "the cloud-init drive cannot move while it is in use".to_owned());
                displaced
                    .or_else(|| imports.find_map(|(slot, _)| cold_import(goal, slot.parse().ok()?)))
                    .or_else(|| new_slot_of_a_disk(goal))
            }
            Step::ImportFile { slot, .. } => cold_import(goal, *slot),
            _ => None,
        }
    }

    fn can_hot_plug(&self, view: &Keys, key: Key<'_>, feature: &str) -> bool {
        let is_on_a_cold_bus = matches!(key, Key::Disk(Slot::Ide(_) | Slot::Sata(_)));
        !is_on_a_cold_bus
            && Hotplug::features(view.get("hotplug").unwrap_or(Hotplug::DEFAULT)).any(|allowed| allowed == feature)
    }

    fn reads_data_at_boot(&self, view: &Keys) -> bool {
        view.get(Key::CloudInit).is_some()
    }

    fn affects_addresses(&self, edit: &Edit) -> bool {
        match Key::of(&edit.place.key) {
            Key::Card(_) => !matches!(edit.place.sub_key, Some("firewall" | "rate")),
            Key::Setting("agent") => edit.place.sub_key != Some("fstrim_cloned_disks"),
            // A block that is not known yet is an edit under its own name.
            Key::Addresses(_) | Key::CloudInit | Key::Setting("cicustom" | "network_device" | "initialization") => true,
            _ => false,
        }
    }

    fn creation(&self, goal: &Goal<'_>) -> Result<Params, Diagnostic> {
        let mut patch = drives::plan(goal)?.patch;
        add_settings(goal, &mut patch);
        // Proxmox draws a uuid only if `smbios1` is left out, and the shared memory is named after the vmid.
        let has_uuid = goal.wanted.sub("smbios1", "uuid").is_some();
        patch.set.retain(|key, _| key != "ivshmem" && (key != "smbios1" || has_uuid));
        Ok(patch.set.into_iter().collect())
    }
}

/// The MAC of each network card in upper case, by the card's number.
pub fn macs(view: &Keys) -> Vec<(u8, String)> {
    let mac = |(number, _)| Some((number, view.sub(Key::Card(number), "macaddr")?.to_uppercase()));
    let mut macs: Vec<_> = view.numbered("net").filter_map(mac).collect();
    macs.sort();
    macs
}

pub fn is_windows(ostype: Option<&str>) -> bool {
    ostype.is_some_and(|ostype| ostype.starts_with('w'))
}

fn add_settings(goal: &Goal<'_>, patch: &mut ConfigPatch) {
    for (key, wanted) in goal.changed_keys() {
        let is_pinned = key == Key::Setting("machine")
            && is_windows(goal.wanted.get("ostype"))
            && Machine::is_pinned_form(
                goal.live.get(key).unwrap_or_default(),
                wanted.unwrap_or_default(),
                goal.wanted.get("arch"),
            );
        if key.is_outside_the_config() || key == Key::Setting("template") || key.is_drive() || is_pinned {
            continue;
        }
        match view::contract(&goal.wanted, key, goal.vmid) {
            Some(text) => drop(patch.set.insert(key.name(), text)),
            None => patch.delete.push(key.name()),
        }
    }
}

/// Proxmox pins the machine of a new Windows guest by the architecture that the VM had before the write.
fn architecture_first(patch: &mut ConfigPatch) -> ConfigPatch {
    let becomes_windows = is_windows(patch.set.get("ostype").map(String::as_str));
    let set = patch.set.extract_if(.., |key, _| becomes_windows && key == "arch").collect();
    let delete = patch.delete.extract_if(.., |key| becomes_windows && key == "arch").collect();
    ConfigPatch { set, delete, is_slow: false }
}

/// Whether the key is a device that only the VM's own node has.
fn is_of_the_node(view: &Keys, key: Key<'_>) -> bool {
    match key {
        Key::HostPci(_) | Key::Usb(_) => view.main(key, "host").is_some_and(|host| host != "spice"),
        Key::Cdrom(_) => view.sub(key, "file").is_some_and(|file| file == "cdrom" || file.starts_with('/')),
        Key::Disk(_) => {
            volume_in(view, key).is_some_and(|path| path.starts_with('/'))
                && view.sub(key, "shared").as_deref() != Some("1")
        }
        Key::Setting(name) => {
            name == "ivshmem"
                || name.starts_with("parallel")
                || (name.starts_with("serial") && view.get(key) != Some("socket"))
        }
        _ => false,
    }
}

fn leaves_first(goal: &Goal<'_>, key: Key<'_>) -> bool {
    match key {
        Key::Disk(_) => {
            let is_foreign = volume_in(goal.live, key).is_some_and(|volume| goal.owns(&volume) != Some(true));
            is_foreign && volume_in(goal.live, key) != volume_in(&goal.wanted, key)
        }
        _ => {
            goal.changes(key)
                && (key.is_host_device() || matches!(key, Key::Cdrom(_)) || is_of_the_node(goal.live, key))
        }
    }
}

fn bars_live_migration(goal: &Goal<'_>, key: Key<'_>) -> bool {
    let can_follow =
        || goal.live.sub(key, "mapping").is_some_and(|name| goal.surroundings.live_mappings.contains(&name));
    match key {
        Key::HostPci(_) => goal.changes(key) || !can_follow(),
        Key::Usb(_) => goal.live.main(key, "host").is_none_or(|host| host != "spice"),
        Key::Disk(_) => leaves_first(goal, key) && !Qemu.can_hot_plug(goal.live, key, "disk"),
        Key::Setting(name) => name == "amd-sev" || name.starts_with("virtiofs") || is_of_the_node(goal.live, key),
        _ => false,
    }
}

/// A VM that keeps the disk busy in its old slot would have it twice.
fn new_slot_of_a_disk(goal: &Goal<'_>) -> Option<String> {
    refusals::volumes_to_attach(goal).into_iter().find_map(|(new, volume)| {
        let old = Key::all_in(goal.live)
            .find(|old| old.holds_data() && volume_in(goal.live, *old) == Some(volume.to_string()))?;
        Some(format!("a disk cannot go from {} to {} while it is in use", old.name(), new.name()))
    })
}

/// A disk that is only pending cannot be grown from its image's size.
fn cold_import(goal: &Goal<'_>, slot: Slot) -> Option<String> {
    (!Qemu.can_hot_plug(goal.live, Key::Disk(slot), "disk"))
        .then(|| format!("{slot} cannot be plugged into a running VM"))
}

#[cfg(test)]
mod tests {
    use pve::Vmid;
    use serde_json::json;

    use super::*;

    /// Each step, as the keys that it writes or else as what it does, and why the VM must be off.
    fn plan(config: serde_json::Value, edits: &[Edit]) -> (Vec<String>, Option<String>) {
        let (mut live, images) = (Qemu.expand(&config), Default::default());
        live.set(Key::Node, "pve1");
        let goal = Goal::new(Some(Vmid::new(100)), &live, edits, &images);
        let steps = goal.steps(&Qemu).unwrap();
        let name = |step: &Step| Some(step.keys().join(" ")).filter(|keys| !keys.is_empty()).unwrap_or(step.describe());
        (steps.iter().map(name).collect(), goal.needs_power_off(&Qemu, &steps))
    }

    #[test]
    fn the_boot_order_waits_for_its_new_disk() {
        let edits =
            [Edit::of_sub_key(Key::Disk(Slot::Scsi(0)), "storage", "lvm"), Edit::of_sub_key("boot", "order", "scsi0")];
        assert_eq!(plan(json!({}), &edits).0, ["scsi0", "boot"]);
    }

    #[test]
    fn a_device_of_the_host_leaves_before_the_vm_does() {
        let config = json!({"usb0": "host=1-2", "usb1": "host=spice"});
        let (steps, reason) = plan(config, &[Edit::of_key(Key::Node, Some("pve2")), Edit::of_key(Key::Usb(0), None)]);
        assert_eq!(steps[..2], ["usb0", "migrate"]);
        assert!(reason.unwrap().contains("usb0"));
        assert_eq!(plan(json!({"usb1": "host=spice"}), &[Edit::of_key(Key::Node, Some("pve2"))]).1, None);
    }
}
