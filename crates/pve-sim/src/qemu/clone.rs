//! Cloning a VM. The new ID is taken only when the task runs.

use super::request::with_mac;
use super::rights::{check_cpu_model, check_device};
use super::volumes::FORMAT;
use crate::api::{Call, Router};
use crate::cluster::random_uuid;
use crate::guest::checks::clone_target;
use crate::guest::config::{Section, family};
use crate::guest::drive::{Drive, drives};
use crate::guest::operations::creation::{self, finish_clone, inherited_keys, is_full_clone};
use crate::guest::rights::{CLONE, check_space};
use crate::guest::volumes::NewVolumes;
use crate::guest::{Config, GuestKind, Id, on};
use crate::lock::Mode;
use crate::schema::{formats, opt};
use crate::task::{self, Task};
use crate::{Result, State, fail};

pub fn routes(router: &mut Router) {
    let route = router.post("/nodes/{node}/qemu/{vmid}/clone", CLONE).params(creation::CLONE);
    route.params(&[FORMAT, opt("name", formats::DNS_NAME)]).run(on(GuestKind::Qemu, clone));
}

fn clone(state: &mut State, call: &Call, source: Id) -> Result<String> {
    let new = source.sibling(call.params.number("newid").unwrap_or_default());
    check(state, call, &source, &new)?;
    let mode = if source.is_running(state) { Mode::Exclusive } else { Mode::Shared };
    let own_call = call.clone();
    Ok(task::spawn(state, call, "qmclone", source.vmid, move |task| async move {
        let _source_lock = source.lock_briefly(&task.cluster, mode).await?;
        let _new_lock = new.lock_briefly(&task.cluster, Mode::Exclusive).await?;
        let (keys, is_full) = task.cluster.with(|state| -> Result<_> {
            let checked = check(state, &own_call, &source, &new)?;
            reserve(state, &new)?;
            Ok(checked)
        })?;
        let mut volumes = NewVolumes::new(&task.cluster, &new);
        let outcome = fill(&task, &own_call, &mut volumes, &new, keys, is_full).await;
        volumes.keep_if_ok(outcome).map_err(|error| {
            task.cluster.with(|state| new.remove(state));
            error.prefixed("clone failed: ")
        })
    }))
}

fn reserve(state: &mut State, new: &Id) -> Result<()> {
    if state.guests.get(new.vmid).is_some() {
        let file = format!("/etc/pve/nodes/{}/qemu-server/{}.conf", new.node, new.vmid);
        fail!("close (rename) atomic file '{file}' failed: File exists");
    }
    let mut config = Config::locked("clone");
    config.set("description", " qmclone temporary file");
    new.create(state, config)
}

/// Returns the keys to take over, and whether the clone is a full one.
fn check(state: &State, call: &Call, source: &Id, new: &Id) -> Result<(Section, bool)> {
    let target = clone_target(state, call, source)?;
    let is_running = source.check_running(state)?;
    let config = source.load_unlocked(state)?;
    let (keys, is_full) = (inherited_keys(call, &config)?, is_full_clone(call, &config)?);
    keys.iter()
        .filter(|(key, _)| family(key) != "serial")
        .try_for_each(|(key, value)| check_device(state, call, key, value, "set"))?;
    if state.release() >= crate::Release::V9_2 {
        check_cpu_model(state, call, &keys, None)?;
    }
    for (key, drive) in drives(&keys) {
        if let Some(target) = target.filter(|_| drive.storage().is_some() && !drive.is_shared(state)) {
            fail!("can't clone VM to node '{target}' (VM uses local storage)");
        }
        if key == "tpmstate0" && is_running && call.params.get("snapname").is_none() {
            fail!("cannot clone TPM state while VM is running");
        }
        if !drive.is_cdrom() {
            let own = crate::storage::split_volid(&drive.volume)?.0;
            check_space(state, call, call.params.get("storage").unwrap_or(own))?;
        }
        if is_linked(key, &drive, is_full) && !state.storage.can_link(&drive.volume) {
            fail!("Linked clone feature is not supported for '{}' ({key})", drive.volume);
        }
    }
    if new.get(state).is_ok() {
        fail!("unable to create {new}: config file already exists");
    }
    Ok((keys, is_full))
}

fn is_linked(key: &str, drive: &Drive, is_full: bool) -> bool {
    !is_full && !drive.is_cdrom() && key != "tpmstate0"
}

async fn fill(
    task: &Task,
    call: &Call,
    volumes: &mut NewVolumes,
    new: &Id,
    keys: Section,
    is_full: bool,
) -> Result<()> {
    task.work().await?;
    let mut config = Config { current: keys.clone(), ..Config::default() };
    for (key, drive) in drives(&keys).filter(|(_, drive)| !drive.is_removable()).collect::<Vec<_>>() {
        let is_linked = is_linked(key, &drive, is_full);
        task.log(format!(
            "create {} clone of drive {key} ({})",
            if is_linked { "linked" } else { "full" },
            drive.volume
        ));
        let format = if key == "tpmstate0" { Some("raw") } else { call.params.get("format") };
        let copy = if is_linked {
            volumes.link(&drive).await
        } else {
            volumes.copy(&drive, call.params.get("storage"), format).await
        };
        config.set(key, copy?.to_string());
    }
    call.cluster.with(|state| renew_identity(state, &mut config))?;
    let default_name = format!("Copy-of-VM-{}", config.get("name").unwrap_or(call.params.text("vmid")));
    config.set("name", call.params.get("name").unwrap_or(&default_name));
    finish_clone(call, new, config).await
}

pub fn renew_identity(state: &State, config: &mut Config) -> Result<()> {
    for (key, value) in &mut config.current {
        match family(key) {
            "net" => *value = with_mac(state, value, true)?,
            "vmgenid" if value != "0" => *value = random_uuid(),
            _ => {}
        }
    }
    let uuid = format!("uuid={}", random_uuid());
    let parts = config.get("smbios1").unwrap_or_default().split(',');
    let mut parts: Vec<_> = parts.filter(|part| part.contains('=') && !part.starts_with("uuid=")).collect();
    parts.push(&uuid);
    parts.sort_unstable();
    config.set("smbios1", parts.join(","));
    Ok(())
}
