//! How Proxmox keeps a VM.

use pve::Params;
use pve::guest::GuestKind;
use tfplug::Diagnostic;

use super::drives::{self, DrivePlan};
use super::hotplug;
use super::kinds::Machine;
use super::view::{self, CLOUD_INIT, config_key, is_drive, stem};
use crate::guest::identity::Identity;
use crate::guest::model::{Hardware, NODE};
use crate::guest::step::{Goal, Patch, Step};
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
        }
    }

    fn volumes(&self, view: &Keys) -> Vec<String> {
        let volume = |(key, text): (&str, &str)| match stem(key) {
            Some("unused") => Some(text.to_owned()),
            _ if is_drive(key) => view::volume_id(view, key).or_else(|| view.sub(key, "file")),
            _ => None,
        };
        view.iter().filter_map(volume).collect()
    }

    fn steps(&self, goal: &Goal<'_>) -> Result<Vec<Step>, Diagnostic> {
        let DrivePlan { reshapes, mut patch, file_imports, storage_moves } = drives::plan(goal)?;
        add_settings(goal, &mut patch);
        let mut steps = Vec::new();
        if let Some(node) = goal.wanted.get(NODE).filter(|_| goal.changes(NODE)) {
            steps.extend(unplug_before_leaving(goal, &patch).into_step());
            steps.push(Step::Migrate { node: node.to_owned(), storages: storage_moves });
        }
        steps.extend(reshapes);
        // One write cannot both empty a slot and fill it.
        let refilled = patch.delete.extract_if(.., |key| patch.set.contains_key(key)).collect();
        steps.extend(Patch { delete: refilled, is_slow: true, ..Patch::default() }.into_step());
        // Proxmox edits the boot order as drives come and go, and refuses one that names a missing drive.
        let is_unsettled = patch.is_slow || !file_imports.is_empty();
        let boot = patch.set.extract_if(.., |key, _| is_unsettled && key == "boot").collect();
        steps.extend(patch.into_step());
        steps.extend(file_imports);
        steps.extend(Patch { set: boot, ..Patch::default() }.into_step());
        Ok(steps)
    }

    fn needs_power_off(&self, goal: &Goal<'_>, step: &Step) -> Option<String> {
        match step {
            Step::Migrate { .. } => {
                let is_bound =
                    |key: &&str| is_host_device(key) && goal.live.main(key, "host").is_none_or(|host| host != "spice");
                let device = goal.live.iter().map(|(key, _)| key).find(is_bound)?;
                Some(format!("a VM with the host's device {} cannot migrate while it runs", config_key(device)))
            }
            Step::Move { slot, .. } if slot == "tpmstate0" => {
                Some("a TPM's state cannot move while it is in use".to_owned())
            }
            Step::Configure(patch) => {
                let is_displaced = goal.live.get(CLOUD_INIT).is_some()
                    && goal.wanted.get(CLOUD_INIT).is_some()
                    && patch.delete.contains(&drives::slot_in(goal.live, CLOUD_INIT));
                let mut imports = patch.set.iter().filter(|(_, text)| text.contains(",import-from="));
                let displaced = is_displaced.then(|| "the cloud-init drive cannot move while it is in use".to_owned());
                displaced.or_else(|| imports.find_map(|(slot, _)| cold_import(goal, slot)))
            }
            Step::ImportFile { slot, .. } => cold_import(goal, slot),
            _ => None,
        }
    }

    fn may_need_restart(&self, view: &Keys, edit: &Edit) -> bool {
        hotplug::may_need_restart(view, edit)
    }

    fn is_read_at_boot(&self, view: &Keys, key: &str) -> bool {
        view.get(CLOUD_INIT).is_some() && hotplug::is_cloud_init_data(key)
    }

    fn affects_addresses(&self, edit: &Edit) -> bool {
        let (key, field) = (edit.place.key.as_str(), edit.place.sub_key);
        match stem(key).unwrap_or(key) {
            "net" => !matches!(field, Some("firewall" | "rate")),
            "agent" => field != Some("fstrim_cloned_disks"),
            "ipconfig" | "cicustom" | CLOUD_INIT | "network_device" | "initialization" => true,
            _ => false,
        }
    }

    fn is_root_only(&self, edit: &Edit) -> bool {
        let (key, text) = (edit.place.key.as_str(), edit.text.as_deref().unwrap_or_default());
        match edit.place.sub_key {
            Some("host") => !text.is_empty() && text != "spice",
            Some("romfile") => !text.is_empty(),
            Some("volume") => text.starts_with('/'),
            Some("type" | "size") => ["amd-sev", "ivshmem"].contains(&key),
            Some(_) => false,
            None if stem(key) == Some("serial") => text.starts_with('/'),
            None => ["args", "hookscript", "affinity", "arch", "hugepages", "keephugepages", "amd-sev"].contains(&key),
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
    let mac = |(number, _)| Some((number, view.sub(&format!("net{number}"), "macaddr")?.to_uppercase()));
    let mut macs: Vec<_> = view.numbered("net").filter_map(mac).collect();
    macs.sort();
    macs
}

pub fn is_host_device(key: &str) -> bool {
    key.starts_with("hostpci/") || stem(key) == Some("usb")
}

pub fn is_windows(ostype: Option<&str>) -> bool {
    ostype.is_some_and(|ostype| ostype.starts_with('w'))
}

fn add_settings(goal: &Goal<'_>, patch: &mut Patch) {
    for (key, wanted) in goal.live.changes_to(&goal.wanted) {
        let is_pinned = key == "machine"
            && is_windows(goal.wanted.get("ostype"))
            && Machine::is_pinned_form(goal.live.get(key).unwrap_or_default(), wanted.unwrap_or_default());
        if key.starts_with('@') || key == "template" || is_drive(key) || is_pinned {
            continue;
        }
        match view::contract(&goal.wanted, key, goal.vmid) {
            Some(text) => drop(patch.set.insert(config_key(key).to_owned(), text)),
            None => patch.delete.push(config_key(key).to_owned()),
        }
    }
}

/// What ties the VM to its old node and is going anyway.
fn unplug_before_leaving(goal: &Goal<'_>, patch: &Patch) -> Patch {
    let devices = goal.live.iter().map(|(key, _)| key).filter(|key| is_host_device(key) || key.starts_with("cdrom/"));
    let changed = devices.filter(|key| goal.changes(key));
    let mut unplug = Patch::default();
    for key in changed {
        let slot = config_key(key).to_owned();
        match patch.set.get(&slot).filter(|_| key.starts_with("cdrom/")) {
            Some(_) => drop(unplug.set.insert(slot, "none,media=cdrom".to_owned())),
            None => unplug.delete.push(slot),
        }
    }
    unplug
}

/// A disk that is only pending cannot be grown from its image's size.
fn cold_import(goal: &Goal<'_>, slot: &str) -> Option<String> {
    (!hotplug::can_plug_disk(goal.live, slot)).then(|| format!("{slot} cannot be plugged into a running VM"))
}
