//! Destroying a guest, which frees only the volumes that its ID owns.

use std::collections::BTreeSet;

use super::drive::drives;
use super::power::power_off;
use super::rights::{ALLOCATE, check_root_options};
use super::{GuestKind, Id, on};
use crate::api::{Call, Router};
use crate::schema::{BOOL, opt};
use crate::storage::split_volid;
use crate::task::Task;
use crate::{Result, State, Version, fail};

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
            if let Err(error) = free(&task, &id, &volid).await {
                let line = format!("Could not remove disk '{volid}', check manually: {error}");
                match task.cluster.version {
                    Version::V8 => task.log(line),
                    Version::V9 => task.warn(&line),
                }
            }
        }
        let _users = task.cluster.lock_cluster(crate::access::LOCK).await?;
        let mut state = task.cluster.state();
        state.access.forget_guest(id.vmid);
        state.firewall.forget_guest(id.vmid);
        if call.params.flag("purge") {
            crate::ha::withdraw(&mut state, id.vmid);
            state.datacenter.forget_guest(id.vmid);
        }
        id.remove(&mut state);
        Ok(())
    }))
}

fn volumes_to_free(state: &State, call: &Call, id: &Id) -> Result<BTreeSet<String>> {
    check(state, call, id)?;
    let config = id.load_unless_locked(state, call.params.flag("skiplock"))?;
    let named = config.sections().flat_map(drives).map(|(_, drive)| drive);
    let owned = named.filter(|drive| !drive.is_removable() && drive.is_owned_by(state, id.vmid));
    let mut volumes: BTreeSet<_> = owned.map(|drive| drive.volume).collect();
    if let Some(base) = volumes.iter().find(|volid| state.storage.is_base_in_use(&id.node, volid)) {
        fail!("base volume '{base}' is still in use by linked cloned");
    }
    if call.params.flag("destroy-unreferenced-disks") {
        volumes.extend(state.storage.owned_by(&id.node, id.vmid));
    }
    Ok(volumes)
}

async fn free(task: &Task, id: &Id, volid: &str) -> Result<()> {
    let _lock = task.cluster.lock_storage(&id.node, split_volid(volid)?.0).await?;
    task.cluster.with(|state| state.storage.free(&id.node, volid))
}
