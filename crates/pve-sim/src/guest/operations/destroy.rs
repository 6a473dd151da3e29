//! Destroying a guest, which frees only the volumes that its ID owns.

use std::collections::BTreeSet;

use super::power::power_off;
use crate::api::{Call, Router};
use crate::guest::drive::drives;
use crate::guest::rights::{ALLOCATE, check_root_options};
use crate::guest::{GuestKind, Id, on};
use crate::schema::{BOOL, opt};
use crate::storage::split_volid;
use crate::task::Task;
use crate::{Release, Result, State, fail};

pub fn routes(router: &mut Router, kind: GuestKind) {
    let params =
        [opt("purge", BOOL), opt("destroy-unreferenced-disks", BOOL), opt(kind.pick("skiplock", "force"), BOOL)];
    router.delete(guest_path!(kind, ""), ALLOCATE).params(&params).run(on(kind, destroy));
}

fn check(state: &State, call: &Call, id: &Id) -> Result<()> {
    id.get(state)?.config.check_protection(&format!("can't remove {id}"))?;
    if id.kind == GuestKind::Lxc {
        id.load_unlocked(state)?;
    }
    if state.guests.is_ha_managed(id.vmid) && !call.params.flag("purge") {
        fail!("unable to remove {id} - used in HA resources and purge parameter not set.");
    }
    if !call.params.flag("purge") && state.datacenter.is_replicated(id.vmid) {
        fail!("There is a replication job for guest '{}' - Please remove that first.", id.vmid);
    }
    match id.kind {
        _ if !id.is_running(state) || call.params.flag("force") => Ok(()),
        GuestKind::Qemu => fail!("{id} is running - destroy failed"),
        GuestKind::Lxc => fail!("unable to destroy {id} - container is running"),
    }
}

fn destroy(state: &mut State, call: &Call, id: Id) -> Result<String> {
    check_root_options(call, &["skiplock"])?;
    check(state, call, &id)?;
    let kind = id.kind.task("destroy");
    Ok(id.spawn_locked(state, call, &kind, |task, call, id| async move {
        let volumes = task.cluster.with(|state| volumes_to_free(state, &call, &id))?;
        task.work().await?;
        task.cluster.with(|state| power_off(state, &id, false));
        for volid in volumes {
            match (free(&task, &id, &volid).await, id.kind) {
                (Ok(()), _) => {}
                (Err(error), GuestKind::Lxc) => return Err(error),
                (Err(error), GuestKind::Qemu) => {
                    complain(&task, &id, format!("Could not remove disk '{volid}', check manually: {error}"));
                }
            }
        }
        let sweeps = call.params.flag("destroy-unreferenced-disks");
        for volid in task.cluster.with(|state| state.storage.owned_by(&id.node, id.vmid)).into_iter().filter(|_| sweeps)
        {
            if let Err(error) = free(&task, &id, &volid).await {
                complain(&task, &id, error.to_string());
            }
        }
        let _users = task.cluster.lock_cluster(crate::access::LOCK).await?;
        let mut state = task.cluster.state();
        state.access.forget_guest(id.vmid);
        state.firewall.forget_guest(id.vmid);
        if call.params.flag("purge") {
            let is_in_ha = crate::ha::requests::is_managed(&state, id.vmid) || state.guests.is_ha_managed(id.vmid);
            crate::ha::withdraw(&mut state, id.vmid, is_in_ha);
            state.datacenter.forget_guest(id.vmid);
        }
        id.remove(&mut state);
        Ok(())
    }))
}

/// Only on 9.2, and only for a VM, does the task's result show that a volume stays behind.
fn complain(task: &Task, id: &Id, line: String) {
    if id.kind == GuestKind::Qemu && task.cluster.with(|state| state.release()) >= Release::V9_2 {
        task.warn(&line);
    } else {
        task.log(line);
    }
}

fn volumes_to_free(state: &State, call: &Call, id: &Id) -> Result<BTreeSet<String>> {
    check(state, call, id)?;
    let config = id.load_unless_locked(state, call.params.flag("skiplock"))?;
    let named = config.sections().flat_map(drives).map(|(_, drive)| drive);
    let owned = named.filter(|drive| !drive.is_removable() && drive.is_owned_by(state, id.vmid));
    let volumes: BTreeSet<_> = owned.map(|drive| drive.volume).collect();
    if let Some(base) = volumes.iter().find(|volid| state.storage.is_base_in_use(&id.node, volid)) {
        fail!("base volume '{base}' is still in use by linked cloned");
    }
    Ok(volumes)
}

async fn free(task: &Task, id: &Id, volid: &str) -> Result<()> {
    let _lock = task.cluster.lock_storage(&id.node, split_volid(volid)?.0).await?;
    task.cluster.with(|state| state.storage.free(&id.node, volid))
}
