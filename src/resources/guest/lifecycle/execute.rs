//! The call to Proxmox behind each step.

use pve::guest::{ConfigPatch, MigrateOptions};
use pve::{Deadline, TaskEnd, VolumeId};

use super::ha_request::HaRequest;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::rollout::turn::Turn;
use crate::resources::guest::planning::step::Step;

const NOTES: &str = "description";

fn with_notes(patch: &ConfigPatch, notes: Option<&str>, turn: Option<&Turn>) -> ConfigPatch {
    let mut patch = patch.clone();
    patch.delete.retain(|key| key != NOTES);
    match turn.map(|turn| turn.added_to(notes)).or(notes.map(str::to_owned)) {
        Some(text) => drop(patch.set.insert(NOTES.to_owned(), text)),
        None => patch.delete.push(NOTES.to_owned()),
    }
    patch
}

pub async fn execute(live: &Live, step: &Step, by: Deadline) -> pve::Result<TaskEnd> {
    let (guest, digest) = (&live.guest, live.digest.as_ref());
    tracing::debug!(keys = ?step.keys(), "step: {} {guest}", step.describe());
    match step {
        Step::Configure(patch) if live.turn.is_some() && patch.keys().any(|key| key == NOTES) => {
            let notes = patch.set.get(NOTES).map(String::as_str);
            guest.configure(&with_notes(patch, notes, live.turn.as_ref()), digest, by).await
        }
        Step::Configure(patch) => guest.configure(patch, digest, by).await,
        Step::Mark { turn, patch } => {
            guest.configure(&with_notes(patch, live.view.get(NOTES), turn.as_ref()), digest, by).await
        }
        Step::Give { slot, to } => guest.give_volume(*slot, *to, by).await,
        Step::ImportFile { slot, file, drive } => {
            guest.import_file(*slot, &VolumeId::parse(file)?, drive, digest, by).await
        }
        Step::Resize { slot, size } => guest.resize(*slot, *size, digest, by).await,
        Step::Move { slot, to } => guest.move_disk(*slot, to, digest, by).await,
        Step::Migrate { node, storages } => {
            let options = MigrateOptions { node: node.clone(), is_live: live.is_running, storages: storages.clone() };
            Ok(HaRequest::Migrate(options).send(&mut guest.clone(), live.is_ha_managed(), by).await?.end)
        }
        Step::Pool { to: Some(pool), .. } => guest.join_pool(pool, by).await,
        Step::Pool { from, to: None } => guest.leave_pool(from.as_deref().unwrap_or_default(), by).await,
        Step::MapIds(lines) => guest.write_id_maps(lines, by).await.map(|()| TaskEnd::default()),
        Step::WriteRawLines(lines) => guest.write_raw_settings(lines, by).await.map(|()| TaskEnd::default()),
        Step::Template => guest.make_template(by).await,
    }
}
