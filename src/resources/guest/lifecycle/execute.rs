//! The call to Proxmox behind each step.

use pve::guest::MigrateOptions;
use pve::{Deadline, TaskEnd, VolumeId};

use super::ha_request::HaRequest;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::step::Step;

pub async fn execute(live: &Live, step: &Step, by: Deadline) -> pve::Result<TaskEnd> {
    let (guest, digest) = (&live.guest, live.digest.as_ref());
    match step {
        Step::Configure(patch) => guest.configure(patch, digest, by).await,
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
        Step::Template => guest.make_template(by).await,
    }
}
