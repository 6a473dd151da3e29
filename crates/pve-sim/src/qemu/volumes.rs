//! Resizing and moving a VM's disks, handing them to another VM, and turning them into a template's.

use crate::api::{Call, Router};
use crate::guest::checks::check_content;
use crate::guest::config::is_key;
use crate::guest::drive::{Drive, is_drive, is_used_elsewhere, size_after};
use crate::guest::operations::creation::BANDWIDTH;
use crate::guest::operations::power::SKIP_LOCK;
use crate::guest::rights::{ALLOCATE, CONFIG_DISK, check_root_options, check_space};
use crate::guest::schema::{DIGEST, RESIZE};
use crate::guest::volumes::{make_bases, move_to_storage};
use crate::guest::{Config, GuestKind, Id, on};
use crate::schema::formats::{self, ensure};
use crate::schema::{BOOL, Kind, Param, TEXT, one_of, opt, req};
use crate::storage::split_volid;
use crate::{ApiError, Result, State, fail};

pub const FORMAT: Param = opt("format", one_of(&["raw", "qcow2", "vmdk"]));
const DRIVE: Kind = Kind::Format(|key| {
    ensure(is_drive(key) && GuestKind::Qemu.key(key).is_some(), format!("'{key}' is not the name of a drive"))
});
const MOVE: &[Param] = &[
    req("disk", DRIVE),
    BANDWIDTH,
    DIGEST,
    FORMAT,
    opt("delete", BOOL),
    opt("storage", formats::STORAGE_ID),
    opt("target-digest", TEXT).max_length(40),
    opt("target-disk", DRIVE),
    opt("target-vmid", formats::VMID),
];

pub fn routes(router: &mut Router) {
    let (kind, size) = (GuestKind::Qemu, [req("disk", DRIVE), req("size", RESIZE), DIGEST, SKIP_LOCK]);
    router.put("/nodes/{node}/qemu/{vmid}/resize", CONFIG_DISK).params(&size).run(on(kind, resize));
    router.post("/nodes/{node}/qemu/{vmid}/move_disk", CONFIG_DISK).params(MOVE).run(on(kind, move_disk));
    router.post("/nodes/{node}/qemu/{vmid}/template", ALLOCATE).params(&[opt("disk", DRIVE)]).run(on(kind, template));
}

fn disk(config: &Config, key: &str) -> Result<Drive> {
    config.get(key).map(Drive::parse).ok_or_else(|| ApiError::failed(format!("disk '{key}' does not exist")))
}

fn resize(state: &mut State, call: &Call, id: Id) -> Result<String> {
    check_root_options(call, &["skiplock"])?;
    Ok(id.spawn_locked(state, call, "resize", |task, call, id| async move {
        task.work().await?;
        task.cluster.with(|state| grow(state, &call, &id))
    }))
}

fn grow(state: &mut State, call: &Call, id: &Id) -> Result<()> {
    let (mut config, key) = (id.load_unless_locked(state, call.params.flag("skiplock"))?, call.params.text("disk"));
    config.check_checksum(call.params.get("digest"))?;
    let mut drive = disk(&config, key)?;
    if drive.is_cdrom() {
        fail!("you can't resize a cdrom");
    }
    check_space(state, call, split_volid(&drive.volume)?.0)?;
    let size = state.storage.get(&id.node, &drive.volume)?.size;
    let wanted = size_after(call.params.text("size"), size);
    if wanted < size {
        fail!("shrinking disks is not supported");
    }
    if wanted > size {
        state.storage.resize(&id.node, &drive.volume, wanted)?;
        drive.set_size(wanted);
        config.set(key, drive.text_for(key));
    }
    id.save(state, config)
}

fn move_disk(state: &mut State, call: &Call, id: Id) -> Result<String> {
    let check = match (call.params.get("storage"), call.params.get("target-vmid")) {
        (Some(_), None) => |state: &State, call: &Call, id: &Id| check_move(state, call, id),
        (None, Some(_)) => |state: &State, call: &Call, id: &Id| check_reassign(state, call, id).map(drop),
        (Some(_), Some(_)) => return Err(both_params("either set 'storage' or 'target-vmid', but not both")),
        (None, None) => return Err(both_params("both 'storage' and 'target-vmid' missing, either needs to be set")),
    };
    check(state, call, &id)?;
    Ok(id.spawn_locked(state, call, "qmmove", move |task, call, id| async move {
        task.cluster.with(|state| check(state, &call, &id))?;
        let Some(storage) = call.params.get("storage") else {
            let _lock = id.sibling(call.params.number("target-vmid").unwrap_or_default()).lock(&task.cluster).await?;
            task.work().await?;
            return task.cluster.with(|state| reassign(state, &call, &id));
        };
        let moved = async {
            task.work().await?;
            let (key, target) = (call.params.text("disk"), (storage, call.params.get("format")));
            move_to_storage(&task.cluster, &id, key, target, call.params.flag("delete")).await
        };
        moved.await.map_err(|error| error.prefixed("storage migration failed: "))
    }))
}

fn both_params(problem: &str) -> ApiError {
    ApiError::params(["storage", "target-vmid"].map(|name| (name.to_owned(), problem.to_owned())).into())
}

fn check_move(state: &State, call: &Call, id: &Id) -> Result<()> {
    let (key, storage) = (call.params.text("disk"), call.params.text("storage"));
    check_space(state, call, storage)?;
    check_content(state, id, storage)?;
    let config = id.load_unlocked(state)?;
    config.check_digest(call.params.get("digest"))?;
    let drive = disk(&config, key)?;
    if drive.is_removable() {
        fail!("you can't move a cdrom");
    }
    let own_format = state.storage.parse(&drive.volume)?.format;
    if drive.storage() == Some(storage) && call.params.get("format").is_none_or(|format| format == own_format) {
        fail!("you can't move to the same storage with same format");
    }
    if call.params.flag("delete") && is_used_elsewhere(&config, key, &drive.volume) {
        fail!("you can't move a disk with snapshots and delete the source");
    }
    if key == "tpmstate0" && id.is_running(state) {
        fail!("cannot move TPM state while VM is running");
    }
    Ok(())
}

/// Returns the VM that is to get the disk, and the key that it gets it under.
fn check_reassign<'a>(state: &State, call: &'a Call, id: &Id) -> Result<(Id, &'a str)> {
    let (target, key) = (id.sibling(call.params.number("target-vmid").unwrap_or_default()), call.params.text("disk"));
    let target_key = call.params.get("target-disk").unwrap_or(key);
    state.access.check(&call.caller, &format!("/vms/{}", target.vmid), &["VM.Config.Disk"])?;
    match state.guests.get(target.vmid) {
        _ if target == *id => {
            return Err(ApiError::param("target-vmid", "must be different than source VMID to reassign disk"));
        }
        None => fail!("could not find VM {}", target.vmid),
        Some(other) if other.id.node != id.node => {
            fail!("Both VMs need to be on the same node ({} != {})", id.node, other.id.node)
        }
        Some(_) => {}
    }
    let (config, target_config) = (id.load_unlocked(state)?, target.load_unlocked(state)?);
    if config.flag("template") || target_config.flag("template") {
        fail!("Can't move disks from or to template VMs");
    }
    config.check_digest(call.params.get("digest"))?;
    target_config.check_digest(call.params.get("target-digest"))?;
    let drive = disk(&config, key)?;
    if target_config.get(target_key).is_some() {
        fail!("Target disk key '{target_key}' is already in use for VM '{}'", target.vmid);
    }
    if drive.is_cdrom() {
        fail!("CD drive contents can't be moved to another VM");
    }
    if is_used_elsewhere(&config, key, &drive.volume) {
        fail!("Can't move disk used by a snapshot to another VM");
    }
    if id.is_running(state) && !is_key(key, "unused") {
        fail!("Cannot move disk to another VM while the source VM is running - detach first");
    }
    check_space(state, call, split_volid(&drive.volume)?.0)?;
    Ok((target, target_key))
}

fn reassign(state: &mut State, call: &Call, id: &Id) -> Result<()> {
    let ((target, target_key), key) = (check_reassign(state, call, id)?, call.params.text("disk"));
    let drive = disk(&id.load(state)?, key)?;
    let volume = state.storage.reassign(&id.node, &drive.volume, target.vmid)?;
    let drive = drive.holding(state, &id.node, &volume)?;
    id.edit(state, |config| {
        config.current.remove(key);
        let mut order = super::running::boot::order(config.get("boot"));
        if order.extract_if(.., |device| device == key).count() > 0 {
            config.set("boot", super::running::boot::print(&order));
        }
    })?;
    target.edit(state, |config| config.stage(target_key, drive.text_for(target_key)))?;
    super::pending::apply(state, &target, &[target_key])
}

fn template(state: &mut State, call: &Call, id: Id) -> Result<String> {
    check_template(state, call, &id)?;
    Ok(id.spawn_locked(state, call, "qmtemplate", |task, call, id| async move {
        task.cluster.with(|state| {
            check_template(state, &call, &id)?;
            id.edit(state, |config| config.set("template", "1"))
        })?;
        task.work().await?;
        task.cluster.with(|state| make_bases(state, &id, call.params.get("disk")))
    }))
}

fn check_template(state: &State, call: &Call, id: &Id) -> Result<()> {
    let config = id.load_unlocked(state)?;
    if !config.snapshots.is_empty() {
        fail!("unable to create template, because VM contains snapshots");
    }
    if config.flag("template") && call.params.get("disk").is_none() {
        fail!("you can't convert a template to a template");
    }
    if id.is_running(state) {
        fail!("you can't convert a VM to template if VM is running");
    }
    Ok(())
}
