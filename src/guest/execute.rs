//! The call to Proxmox behind each step.

use std::collections::BTreeMap;

use pve::guest::{Guest, GuestKind};
use pve::{Deadline, Method, Params, TaskEnd, path};

use super::ha::{Request, Wish};
use super::live::Live;
use super::step::{Patch, Step};

pub async fn execute(live: &Live, step: &Step, deadline: Deadline) -> pve::Result<TaskEnd> {
    let guest = &live.guest;
    let guarded = Params::new().with_opt("digest", live.view.get("digest"));
    match step {
        Step::Configure(patch) => configure(guest, patch, guarded, deadline).await,
        Step::ImportFile { slot, file, drive } => {
            super::vm::import_file(guest, slot, file, drive, guarded, deadline).await
        }
        Step::Resize { slot, size } => {
            let resize = |size: &str| {
                guest.run(Method::Put, "resize", guarded.clone().with("disk", slot).with("size", size), deadline)
            };
            match resize(&size.to_string()).await {
                // A resize that broke off has grown only the volume. The root's size counts in whole GiB.
                Err(error) if slot == "rootfs" && error.says("already at specified size") => resize("+1M").await,
                result => result,
            }
        }
        Step::Move { slot, storage, format } => {
            let params = guarded.with("storage", storage).with("delete", true).with_opt("format", format.as_ref());
            match guest.kind {
                GuestKind::Vm => guest.run(Method::Post, "move_disk", params.with("disk", slot), deadline).await,
                GuestKind::Container => {
                    guest.run(Method::Post, "move_volume", params.with("volume", slot), deadline).await
                }
            }
        }
        Step::Migrate { node, storages } => migrate(live, node, storages, deadline).await,
        Step::Pool { from, to } => {
            let params = Params::new().with_opt("poolid", to.as_ref().or(from.as_ref())).with("vms", guest.vmid);
            let params = params.with(if to.is_some() { "allow-move" } else { "delete" }, true);
            guest.client.run_task(Method::Put, path!("pools"), params, deadline).await
        }
        Step::MapIds(lines) => super::container::write_id_maps(guest, lines, deadline).await,
        Step::Template => {
            let end = guest.run(Method::Post, "template", Params::new(), deadline).await?;
            // For a container, Proxmox starts the task and does not say which.
            if guest.kind == GuestKind::Container {
                guest.await_tasks(deadline).await?;
            }
            Ok(end)
        }
    }
}

async fn configure(guest: &Guest, patch: &Patch, mut params: Params, deadline: Deadline) -> pve::Result<TaskEnd> {
    params.extend(&patch.set);
    let params = params.with_opt("delete", Some(patch.delete.join(",")).filter(|keys| !keys.is_empty()));
    // POST is the same write as a task, which containers do not have.
    let method = if patch.is_slow && guest.kind == GuestKind::Vm { Method::Post } else { Method::Put };
    guest.run(method, "config", params, deadline).await
}

async fn migrate(
    live: &Live,
    node: &str,
    storages: &BTreeMap<String, String>,
    deadline: Deadline,
) -> pve::Result<TaskEnd> {
    let guest = &live.guest;
    let pairs: Vec<String> = storages.iter().map(|(from, to)| format!("{from}:{to}")).collect();
    let pairs = Some(pairs.join(",")).filter(|pairs| !pairs.is_empty());
    let params = match guest.kind {
        GuestKind::Vm => Params::new()
            .with("online", live.is_running)
            .with("with-local-disks", true)
            .with_opt("targetstorage", pairs),
        GuestKind::Container => Params::new().with_opt("target-storage", pairs),
    };
    let request = Request { action: "migrate", params: params.with("target", node), wish: Wish::On(node) };
    Ok(request.send(&mut guest.clone(), live.is_ha_managed(), deadline).await?.end)
}
