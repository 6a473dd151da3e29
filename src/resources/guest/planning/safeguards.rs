//! Ways back: a snapshot before an update, a backup before a destroy, and a guest made from a backup.

use pve::{Vmid, VolumeId};
use tfplug::Diagnostic;

use super::key::Key;
use super::kinds::{SECONDS, STORAGE, VOLUME, volume_in};
use super::settings::Reader;
use crate::table::kind::Flag;
use crate::table::{Attr, Edit, Keys, Slots, block, local};

pub const SNAPSHOT_BEFORE_UPDATE: Attr = local(
    "snapshot_before_update",
    &Flag,
    "Take a snapshot before each change to the guest's hardware, disks or cloud-init. The newest three of these are kept.",
)
.or("0");

pub const BACKUP_ON_DESTROY: Attr = local(
    "backup_on_destroy",
    &STORAGE,
    "The storage to back the guest up to before a destroy, a replacement or a rebuild. If that fails, nothing is destroyed.",
)
.must_be_recorded();

pub const TIMEOUT_BACKUP: Attr =
    local("timeout_backup", &SECONDS, "Seconds to wait for a backup or a restore.").or("21600");

pub const RESTORE: Attr = block("restore", Slots::Optional, ARCHIVE, "Make the guest from a backup.").history();

#[rustfmt::skip]
const ARCHIVE: &[Attr] = &[
    local("archive", &VOLUME, "The backup's id. A later change leaves the guest alone, so that a newer backup never replaces it unasked.").required().history(),
    local("datastore_id", &STORAGE, "The storage for all its volumes. By default, the one that they were on.").history().sent_as("storage"),
    local("unique", &Flag, "Give the guest new MAC addresses and a new uuid. By default it gets them only if the guest that was backed up still exists.").history(),
];

pub struct Restore {
    /// Empty while it is unknown.
    pub archive: String,
    pub storage: Option<String>,
    pub is_unique: Option<bool>,
}

impl Restore {
    pub fn read(reader: &Reader<'_>) -> Option<Self> {
        (!reader.value("restore.archive").is_null()).then(|| Self {
            archive: reader.text("restore.archive").unwrap_or_default(),
            storage: reader.text("restore.datastore_id"),
            is_unique: reader.value("restore.unique").as_bool(),
        })
    }
}

/// Whether the edit changes more than where the guest is, whether it runs, and what Proxmox's lists say of it.
pub fn calls_for_a_snapshot(edit: &Edit) -> bool {
    const LABELS: [&str; 8] =
        ["description", "hookscript", "name", "onboot", "protection", "startup", "tags", "template"];
    let key = Key::of(&edit.place.key);
    edit.is_change() && !key.is_outside_the_config() && !matches!(key, Key::Setting(name) if LABELS.contains(&name))
}

/// The guest's own volumes that a backup leaves out, each with its key.
pub fn skipped_by_backup(vmid: Vmid, view: &Keys) -> Vec<(String, String)> {
    let flag = |key| view.sub(key, "backup").and_then(|flag| pve::lenient::parse_bool(&flag));
    let skipped = |key| match key {
        Key::Unused(_) => view.get(key).map(str::to_owned),
        Key::Disk(_) if flag(key) == Some(false) => volume_in(view, key),
        Key::Mount(_) if flag(key) != Some(true) => volume_in(view, key),
        Key::Efi if view.get("bios") != Some("ovmf") => volume_in(view, key),
        _ => None,
    };
    let is_own = |volume: &String| VolumeId::parse(volume).is_ok_and(|volume| volume.owner_vmid() == Some(vmid));
    Key::all_in(view).filter_map(|key| Some((key.name(), skipped(key).filter(is_own)?))).collect()
}

/// Refuses to free volumes that the backup would not hold.
pub fn refuse_skipped(guest: &dyn std::fmt::Display, skipped: &[(String, String)]) -> Result<(), Diagnostic> {
    if skipped.is_empty() {
        return Ok(());
    }
    let names = Vec::from_iter(skipped.iter().map(|(key, volume)| format!("{key} ({volume})")));
    let detail = format!(
        "A backup leaves out {}, which would be deleted. First apply `backup = true` for a disk or a mount point, and \
         attach or remove an unused disk. Or apply without `backup_on_destroy` first.",
        names.join(", ")
    );
    Err(Diagnostic::error(format!("The backup of {guest} would not be whole"), detail))
}
