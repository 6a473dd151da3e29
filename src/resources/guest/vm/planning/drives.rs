//! The planner for disks, CD drives, and the cloud-init, EFI and TPM volumes.

use pve::guest::ConfigPatch;
use std::collections::BTreeMap;

use pve::guest::MoveOptions;
use pve::{Size, Slot, VolumeId};
use tfplug::Diagnostic;

use super::view::drive_options;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::{size_in, volume_in};
use crate::resources::guest::planning::settings::Image;
use crate::resources::guest::planning::step::{Goal, Step};
use crate::table::Keys;

/// In the order in which they are tried.
#[rustfmt::skip]
const CLOUD_INIT_SLOTS: [Slot; 10] = [
    USUAL_CLOUD_INIT_SLOT, Slot::Ide(0), Slot::Ide(1), Slot::Ide(3),
    Slot::Sata(5), Slot::Sata(4), Slot::Sata(3), Slot::Sata(2), Slot::Sata(1), Slot::Sata(0),
];
const USUAL_CLOUD_INIT_SLOT: Slot = Slot::Ide(2);

#[derive(Default)]
pub struct DrivePlan {
    /// Moves and growth. They go first: a pending change of options holds a copy of the volume's name and size.
    pub reshapes: Vec<Step>,
    pub patch: ConfigPatch,
    pub file_imports: Vec<Step>,
}

pub fn plan(goal: &Goal<'_>) -> Result<DrivePlan, Diagnostic> {
    refuse_shared_slots(&goal.wanted)?;
    let mut plan = DrivePlan::default();
    for (key, wanted) in goal.changed_keys().filter(|(key, _)| key.is_drive()) {
        let drive = Drive { goal, key };
        match (goal.live.get(key), wanted) {
            (_, None) => plan.patch.delete.push(slot_in(goal.live, key).to_string()),
            _ if matches!(key, Key::Cdrom(_)) => drive.insert_medium(&mut plan),
            (None, Some(_)) => drive.add(&mut plan)?,
            (Some(_), Some(_)) => drive.change(&mut plan)?,
        }
    }
    for (slot, image) in goal.images {
        if size_in(goal.live, Key::Disk(*slot)).is_some_and(|size| size < image.least_size) {
            plan.reshapes.push(Step::Resize { slot: *slot, size: image.least_size });
        }
    }
    plan.patch.is_slow = !plan.patch.is_empty();
    Ok(plan)
}

/// The slot of a drive. A cloud-init drive that has none yet gets the first that is free.
pub fn slot_in(view: &Keys, key: Key<'_>) -> Slot {
    let is_free = |slot: &Slot| view.get(Key::Disk(*slot)).or(view.get(Key::Cdrom(*slot))).is_none();
    let own = key.slot().or_else(|| view.sub(key, "slot")?.parse().ok());
    own.or_else(|| CLOUD_INIT_SLOTS.into_iter().find(is_free)).unwrap_or(USUAL_CLOUD_INIT_SLOT)
}

/// Only a storage of files has a choice of formats, and there a volume's name ends in its format.
pub fn has_fixed_format(volume: &str) -> bool {
    volume.starts_with('/') || !volume.contains('.')
}

fn refuse_shared_slots(wanted: &Keys) -> Result<(), Diagnostic> {
    let block = |key| match key {
        Key::CloudInit => "initialization",
        Key::Cdrom(_) => "cdrom",
        _ => "disk",
    };
    let mut holders = BTreeMap::new();
    for key in Key::all_in(wanted).filter(|key| key.is_drive()) {
        let slot = slot_in(wanted, key);
        if let Some(other) = holders.insert(slot, key) {
            let detail = format!(
                "Both `{}` and `{}` would use it; one of them may come from the template. Change an `interface`.",
                block(other),
                block(key)
            );
            return Err(Diagnostic::error(format!("Slot {slot} is taken"), detail));
        }
    }
    Ok(())
}

struct Drive<'a> {
    goal: &'a Goal<'a>,
    key: Key<'a>,
}

impl Drive<'_> {
    fn slot(&self) -> Slot {
        slot_in(&self.goal.wanted, self.key)
    }

    fn live(&self, field: &str) -> Option<String> {
        self.goal.live.sub(self.key, field)
    }

    fn wanted(&self, field: &str) -> Option<String> {
        self.goal.wanted.sub(self.key, field)
    }

    /// The wanted value, if it is another one.
    fn new_value(&self, field: &str) -> Option<String> {
        self.wanted(field).filter(|wanted| self.live(field).as_ref() != Some(wanted))
    }

    fn options(&self) -> String {
        drive_options(&self.goal.wanted, self.key)
    }

    fn insert_medium(&self, plan: &mut DrivePlan) {
        let options = self.options();
        let media = if options.contains(",media=") { "" } else { ",media=cdrom" };
        let file = self.wanted("file").unwrap_or_else(|| "cdrom".to_owned());
        plan.patch.set.insert(self.slot().to_string(), format!("{file}{media}{options}"));
    }

    fn add(&self, plan: &mut DrivePlan) -> Result<(), Diagnostic> {
        let slot = self.slot();
        if let Some(volume) = volume_in(&self.goal.wanted, self.key) {
            plan.patch.set.insert(slot.to_string(), format!("{volume}{}", self.options()));
            return Ok(());
        }
        let image = self.goal.images.get(&slot).filter(|_| matches!(self.key, Key::Disk(_)));
        let drive = self.allocation(image)?;
        match image {
            Some(Image { volume, .. }) if !can_import_by_id(volume) => {
                plan.file_imports.push(Step::ImportFile { slot, file: volume.clone(), drive });
            }
            Some(Image { volume, .. }) => {
                drop(plan.patch.set.insert(slot.to_string(), format!("{drive},import-from={volume}")))
            }
            None => drop(plan.patch.set.insert(slot.to_string(), drive)),
        }
        Ok(())
    }

    /// The text that has Proxmox make a new volume.
    fn allocation(&self, image: Option<&Image>) -> Result<String, Diagnostic> {
        let storage = self.wanted("storage").ok_or_else(|| {
            let detail = "It was removed while the apply ran, or has no `datastore_id`. Plan again.";
            Diagnostic::error(format!("{} has no storage to be made on", self.slot()), detail)
        })?;
        let size = match (self.key, image) {
            (Key::CloudInit, _) => "cloudinit".to_owned(),
            (_, Some(_)) => "0".to_owned(),
            (Key::Efi | Key::Tpm, _) => "1".to_owned(),
            _ => size_in(&self.goal.wanted, self.key).map_or(8.0, Size::exact_gib).to_string(),
        };
        let format = self.wanted("format").or(image.and_then(|image| image.format).map(str::to_owned));
        let format = format.filter(|_| self.key != Key::Tpm && self.wanted("says_format").is_none());
        let format = format.map(|format| format!(",format={format}")).unwrap_or_default();
        Ok(format!("{storage}:{size}{format}{}", self.options()))
    }

    fn change(&self, plan: &mut DrivePlan) -> Result<(), Diagnostic> {
        let slot = self.slot();
        let volume = volume_in(self.goal.live, self.key).unwrap_or_default();
        let is_foreign = self.goal.owns(&volume) == Some(false);
        let new_storage = self.new_value("storage").filter(|_| !volume.starts_with('/'));
        let new_format = self.new_value("format").filter(|_| new_storage.is_some() || !has_fixed_format(&volume));
        if self.new_value("volume").is_some() || (is_foreign && new_storage.is_some()) {
            return self.add(plan);
        }

        if self.key == Key::CloudInit {
            // It holds nothing but what Proxmox generates, so it is made afresh once it is gone.
            let is_displaced = new_storage.is_some() || new_format.is_some() || self.new_value("slot").is_some();
            plan.patch.delete.extend(is_displaced.then(|| slot_in(self.goal.live, self.key).to_string()));
            return Ok(());
        }
        if new_storage.is_some() || new_format.is_some() {
            if is_foreign {
                let detail = format!("{volume} belongs to another guest. Change its format there.");
                return Err(Diagnostic::error(format!("Cannot convert {slot}"), detail).at("disk"));
            }
            let storage = self.wanted("storage").unwrap_or_default();
            plan.reshapes.push(Step::Move { slot, to: MoveOptions { storage, format: new_format } });
        }
        if ["efitype", "pre-enrolled-keys", "version"].iter().any(|field| self.new_value(field).is_some()) {
            plan.patch.set.insert(slot.to_string(), self.allocation(None)?);
            return Ok(());
        }
        let growth = self.growth(&volume)?;
        // Another guest's volume is that guest's to grow. Attaching it again only updates the size shown here.
        plan.reshapes.extend(growth.filter(|_| !is_foreign).map(|size| Step::Resize { slot, size }));
        if growth.is_some() || self.options() != drive_options(self.goal.live, self.key) {
            let size = growth.or(size_in(self.goal.live, self.key)).map(|size| format!(",size={size}"));
            plan.patch.set.insert(slot.to_string(), format!("{volume}{}{}", self.options(), size.unwrap_or_default()));
        }
        Ok(())
    }

    fn growth(&self, volume: &str) -> Result<Option<Size>, Diagnostic> {
        let Some(wanted) = size_in(&self.goal.wanted, self.key).filter(|_| !volume.starts_with('/')) else {
            return Ok(None);
        };
        match size_in(self.goal.live, self.key) {
            Some(live) if wanted < live => Err(Diagnostic::error(
                format!("{} cannot shrink from {live} to {wanted}", self.slot()),
                format!("Proxmox can only grow a disk. Set `size` to {} or more.", live.exact_gib()),
            )
            .at("disk")),
            live => Ok((live != Some(wanted)).then_some(wanted)),
        }
    }
}

/// Proxmox imports by id only from `import` content and from other disks.
pub fn can_import_by_id(volume: &str) -> bool {
    VolumeId::parse(volume).is_ok_and(|id| id.content_type().is_none_or(|content| content == "import"))
}

#[cfg(test)]
mod tests {
    use pve::Vmid;

    use super::*;
    use crate::resources::guest::vm::planning::view::expand;
    use crate::table::Edit;

    fn plan_for(drive: &str, fields: &[(&'static str, &str)]) -> Result<DrivePlan, Diagnostic> {
        let live = expand(&Keys::from_iter([("scsi0", drive)]));
        let edits: Vec<_> =
            fields.iter().map(|(field, text)| Edit::of_sub_key(Key::Disk(Slot::Scsi(0)), field, text)).collect();
        plan(&Goal::new(Some(Vmid::new(100)), &live, &edits, &BTreeMap::new()))
    }

    #[test]
    fn a_change_of_options_keeps_the_volume_and_options_that_we_do_not_know() {
        let plan = plan_for("lvm:vm-100-disk-0,size=8G,wwn=0x1", &[("cache", "unsafe")]).unwrap();
        assert_eq!(plan.patch.set["scsi0"], "lvm:vm-100-disk-0,wwn=0x1,cache=unsafe,size=8G");
        assert_eq!(plan.reshapes, []);
    }

    #[test]
    fn a_disk_moves_before_it_grows_and_never_shrinks() {
        let plan = plan_for("lvm:vm-100-disk-0,size=8G", &[("storage", "zfs"), ("size", "9G")]).unwrap();
        assert!(matches!(plan.reshapes[..], [Step::Move { .. }, Step::Resize { .. }]));
        let refusal = plan_for("lvm:vm-100-disk-0,size=8G", &[("size", "7G")]).err().unwrap();
        assert_eq!(refusal.summary, "scsi0 cannot shrink from 8G to 7G");
    }

    #[test]
    fn another_guests_volume_and_a_device_are_never_resized() {
        for drive in ["lvm:vm-9999-pvc-a,size=5G", "/dev/sdb,size=5G"] {
            assert_eq!(plan_for(drive, &[("size", "6G")]).unwrap().reshapes, []);
        }
    }
}
