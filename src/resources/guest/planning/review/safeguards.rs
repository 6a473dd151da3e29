//! What a plan tells of snapshots, backups and restores.

use tfplug::{Diagnostic, Diagnostics, Value};

use super::Review;
use crate::resources::guest::planning::attributes::is_given;
use crate::resources::guest::planning::contract::renamed_volumes;
use crate::resources::guest::planning::model::Hardware;
use crate::resources::guest::planning::step::{Goal, Step};
use crate::table::Origin;

const WITHOUT: &str = "Set `snapshot_before_update = false` for this apply.";

impl Review<'_> {
    pub(super) fn warn_of_unused_archive(&self, planned: &Value, diagnostics: &mut Diagnostics) {
        let is_added = self.record.origin != Origin::Imported && !self.record.owns("restore");
        let has_changed = planned.at("restore.archive") != self.prior.at("restore.archive");
        if is_given(self.config.get("restore")) && (is_added || has_changed) {
            let detail =
                "A backup fills only a new guest. So it takes a plan that replaces this one, as `-replace` makes.";
            diagnostics.push(
                Diagnostic::warning(format!("`restore` alone does not change {}", self.name()), detail).at("restore"),
            );
        }
    }
}

/// Proxmox would refuse these steps only after the snapshot has been taken.
pub fn refuse_what_a_snapshot_blocks(
    goal: &Goal<'_>,
    hardware: &dyn Hardware,
    steps: &[Step],
) -> Result<(), Diagnostic> {
    let blocked = steps.iter().find_map(|step| match step {
        Step::Move { slot, .. } => Some(format!("move {slot}")),
        Step::Migrate { .. } => {
            renamed_volumes(goal, step).pop().map(|volume| format!("take {volume} to another node"))
        }
        Step::Template => Some("make it a template".to_owned()),
        Step::MapIds(_) => Some("change its id maps".to_owned()),
        _ => None,
    });
    blocked.map_or(Ok(()), |action| {
        let summary = format!("A snapshot of {} would block this update", goal.name(hardware));
        let detail = format!("With one, Ferrox cannot {action}. {WITHOUT}");
        Err(Diagnostic::error(summary, detail).at("snapshot_before_update"))
    })
}

pub fn no_snapshot_possible(guest: &dyn std::fmt::Display) -> Diagnostic {
    let detail = format!(
        "One of its volumes is a path of the node, a raw file, or on thick LVM. ZFS, Ceph, LVM-thin and qcow2 files can \
         take one. {WITHOUT}"
    );
    Diagnostic::error(format!("The storage of {guest} cannot take a snapshot"), detail).at("snapshot_before_update")
}

pub fn snapshots_in_the_way(guest: &dyn std::fmt::Display) -> Diagnostic {
    let cure = "They would be lost with its system disk. Delete them first, also those of `snapshot_before_update`, and a \
                `proxmox_snapshot` in an apply of its own. To replace the whole guest, set `rebuild = false`.";
    Diagnostic::error(format!("{guest} cannot be rebuilt while it has snapshots"), cure).at("rollout")
}

/// The destroy of a replacement sees only the old state, and so would not make the backup that the configuration asks for.
pub fn refuse_backup_set_too_late(guest: &str, in_force: Option<&str>, config: &Value) -> Result<(), Diagnostic> {
    let wanted = config.get("backup_on_destroy");
    if !is_given(wanted) || wanted.as_str() == in_force {
        return Ok(());
    }
    let cure = "It counts only once it is in the state. Apply it by itself first, and replace the guest afterwards.";
    Err(Diagnostic::error(format!("{guest} would be replaced before `backup_on_destroy` is in force"), cure)
        .at("backup_on_destroy"))
}
