//! A disk is known by its slot and its history, since a move renames a volume and Proxmox gives the old name to another.

use pve::VolumeId;
use tfplug::Value;

use super::merge::disk_at;
use crate::resources::guest::planning::state::vmid_in;
use crate::resources::guest::planning::state::withheld::Leaf;
use crate::table::Record;

const PATH: &str = "path_in_datastore";

/// The note with the name that the configuration has for a volume that was renamed.
fn note_of(disk: &Value) -> String {
    format!("former name of {}", disk.get("interface").as_str().unwrap_or_default())
}

fn volume_of(disk: &Value) -> Option<String> {
    Some(format!("{}:{}", disk.get("datastore_id").as_text()?, disk.get(PATH).as_text()?))
}

/// Whether a block's `path_in_datastore` is a name, present or former, of the VM's own volume in that slot.
pub fn names_its_own_volume(record: &Record, vm: &Value, written: &Value) -> bool {
    let disk = disk_at(vm, written.get("interface"));
    let owner = volume_of(disk).and_then(|volume| VolumeId::parse(&volume).ok()?.owner_vmid());
    let is_named = |path: &str| {
        disk.get(PATH).as_str() == Some(path) || record.notes.get(&note_of(disk)).is_some_and(|former| former == path)
    };
    owner.is_some() && owner == vmid_in(vm.get("vm_id")) && written.get(PATH).as_text().is_some_and(is_named)
}

pub fn note(record: &mut Record, before: &Value, after: &Value, config: Option<&Value>) {
    let has_migrated = before.get("current_node_name") != after.get("current_node_name");
    for old in before.get("disk").items() {
        let (slot, new) = (old.get("interface"), disk_at(after, old.get("interface")));
        let former = match config {
            Some(config) => Some(disk_at(config, slot)).filter(|written| names_its_own_volume(record, before, written)),
            None if record.notes.contains_key(&note_of(old)) && old.get(PATH) == new.get(PATH) => continue,
            None if has_migrated || old.get("datastore_id") != new.get("datastore_id") => {
                let is_written = record.owns(&format!("disk.{}.{PATH}", slot.as_str().unwrap_or_default()));
                if record.notes.contains_key(&note_of(old)) { continue } else { Some(old).filter(|_| is_written) }
            }
            None => None,
        };
        match former
            .filter(|former| !new.is_null() && former.get(PATH) != new.get(PATH))
            .and_then(|former| former.get(PATH).as_text())
        {
            Some(name) => drop(record.notes.insert(note_of(old), name.to_owned())),
            None => drop(record.notes.remove(&note_of(old))),
        }
    }
}

pub fn open_leaves(planned: &Value, is_renamed: &dyn Fn(&str) -> bool) -> Vec<Leaf> {
    let disks = planned.get("disk").items().iter().enumerate();
    disks
        .filter(|(_, disk)| volume_of(disk).is_some_and(|volume| is_renamed(&volume)))
        .map(|(index, _)| ("disk", index, PATH))
        .collect()
}
