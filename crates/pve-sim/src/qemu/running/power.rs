//! The power routes of a VM, and those states that a container lacks.

use crate::api::{Call, Router};
use crate::guest::drive::drives;
use crate::guest::operations::creation;
use crate::guest::operations::migrate::{migrate, preconditions};
use crate::guest::operations::power::{self, SKIP_LOCK, TIMEOUT, power_off};
use crate::guest::operations::read::memory;
use crate::guest::rights::{MIGRATE, POWER, check_root_options};
use crate::guest::system::Progress;
use crate::guest::{GuestKind, Id, on};
use crate::schema::{BOOL, Param, TEXT, formats, one_of, opt, req};
use crate::storage::NewDisk;
use crate::{Result, State, Version, fail};

const KEEP_ACTIVE: Param = opt("keepActive", BOOL);
const MIGRATED_FROM: Param = opt("migratedfrom", formats::NODE);
const MIGRATION: &[Param] = &[
    opt("migration_network", TEXT),
    opt("migration_type", one_of(&["secure", "insecure"])),
    opt("targetstorage", TEXT),
    opt("with-conntrack-state", BOOL).since(Version::V9),
];
const START: &[Param] = &[
    SKIP_LOCK,
    TIMEOUT,
    MIGRATED_FROM,
    opt("force-cpu", TEXT),
    opt("machine", crate::qemu::schema::devices::MACHINE),
    opt("stateuri", TEXT).max_length(128),
];

type Handler = fn(&mut State, &Call, Id) -> Result<String>;

pub fn routes(router: &mut Router) {
    let stop = [SKIP_LOCK, TIMEOUT, KEEP_ACTIVE, MIGRATED_FROM, opt("overrule-shutdown", BOOL)];
    let shutdown = [SKIP_LOCK, TIMEOUT, KEEP_ACTIVE, opt("forceStop", BOOL)];
    let to_disk = [SKIP_LOCK, opt("todisk", BOOL), opt("statestorage", formats::STORAGE_ID)];
    let actions: [(_, &[Param], Handler); 7] = [
        ("/nodes/{node}/qemu/{vmid}/status/start", &[START, MIGRATION].concat(), power::start),
        ("/nodes/{node}/qemu/{vmid}/status/stop", &stop, power::stop),
        ("/nodes/{node}/qemu/{vmid}/status/shutdown", &shutdown, power::shutdown),
        ("/nodes/{node}/qemu/{vmid}/status/reboot", &[TIMEOUT], power::reboot),
        ("/nodes/{node}/qemu/{vmid}/status/reset", &[SKIP_LOCK], reset),
        ("/nodes/{node}/qemu/{vmid}/status/suspend", &to_disk, suspend),
        ("/nodes/{node}/qemu/{vmid}/status/resume", &[SKIP_LOCK, opt("nocheck", BOOL)], resume),
    ];
    for (path, params, handler) in actions {
        router.post(path, POWER).params(params).run(on(GuestKind::Qemu, handler));
    }
    let path = "/nodes/{node}/qemu/{vmid}/migrate";
    let flags = ["force", "online", "with-local-disks"].map(|name| opt(name, BOOL));
    let route = router.post(path, MIGRATE).params(MIGRATION).params(&flags);
    route.params(&[req("target", formats::NODE), creation::BANDWIDTH]).run(on(GuestKind::Qemu, migrate));
    router.get(path, MIGRATE).params(&[opt("target", formats::NODE)]).run(on(GuestKind::Qemu, preconditions));
}

/// Runs a task that changes a running VM.
fn spawn(
    state: &mut State,
    call: &Call,
    (id, kind): (Id, &str),
    change: fn(&mut State, &Call, &Id) -> Result<()>,
) -> Result<String> {
    check_root_options(call, &["skiplock", "nocheck"])?;
    if !id.check_running(state)? {
        fail!("{id} not running");
    }
    Ok(id.spawn_locked(state, call, kind, move |task, call, id| async move {
        task.cluster.with(|state| id.load_unless_locked(state, call.params.flag("skiplock")))?;
        task.work().await?;
        task.cluster.with(|state| change(state, &call, &id))
    }))
}

fn reset(state: &mut State, call: &Call, id: Id) -> Result<String> {
    spawn(state, call, (id, "qmreset"), |state, _, id| {
        let guest = id.get_mut(state)?;
        guest.counters.resets += 1;
        guest.run.iter_mut().for_each(|run| run.progress = Progress::default());
        Ok(())
    })
}

fn set_paused(state: &mut State, id: &Id, paused: bool) -> Result<()> {
    id.get_mut(state)?.run.iter_mut().for_each(|run| run.paused = paused);
    Ok(())
}

fn resume(state: &mut State, call: &Call, id: Id) -> Result<String> {
    if id.get(state).is_ok_and(|guest| guest.config.get("lock") == Some("suspended")) {
        return power::start(state, call, id);
    }
    spawn(state, call, (id, "qmresume"), |state, _, id| set_paused(state, id, false))
}

fn suspend(state: &mut State, call: &Call, id: Id) -> Result<String> {
    if !call.params.flag("todisk") {
        return spawn(state, call, (id, "qmpause"), |state, _, id| set_paused(state, id, true));
    }
    spawn(state, call, (id, "qmsuspend"), |state, call, id| {
        let saved = save_memory(state, id, call.params.get("statestorage"), "suspend")?;
        power_off(state, id, true);
        id.edit(state, |config| {
            config.set("vmstate", saved);
            config.set("lock", "suspended");
        })
    })
}

/// Allocates the volume that holds a VM's memory, and returns its ID.
pub fn save_memory(state: &mut State, id: &Id, storage: Option<&str>, label: &str) -> Result<String> {
    let config = id.load(state)?;
    let first_disk = drives(&config.current).map(|(_, drive)| drive).find(|drive| !drive.is_cdrom());
    let beside_disk = first_disk.as_ref().and_then(|drive| drive.storage());
    let storage = storage.or(config.get("vmstatestorage")).or(beside_disk).unwrap_or("local");
    let extension = if state.storage.config(storage)?.kind.holds_files() { ".raw" } else { "" };
    let name = format!("vm-{}-state-{label}{extension}", id.vmid);
    let size = memory(&config.current).saturating_mul(2).saturating_add(500).saturating_mul(1 << 20);
    state.storage.alloc(&id.node, NewDisk { storage, owner: id.vmid, size, format: None, name: Some(&name) })
}
