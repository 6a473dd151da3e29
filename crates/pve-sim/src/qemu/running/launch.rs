//! What a start does before QEMU runs, and the configurations that QEMU refuses.

use super::machine;
use crate::guest::checks::check_bridge_exists;
use crate::guest::config::{indexed, is_key, is_on, option};
use crate::guest::drive::drives;
use crate::guest::operations::read::memory;
use crate::guest::{Config, Id};
use crate::node::CORES;
use crate::qemu::cloud_init;
use crate::qemu::pending::has_feature;
use crate::task::Task;
use crate::{Release, Result, State, fail};

pub fn prepare(task: &Task, id: &Id) -> Result<()> {
    let config = task.cluster.with(|state| -> Result<_> {
        cloud_init::rebuild(state, id)?;
        let config = id.load(state)?;
        check_resources(state, id, &config)?;
        check_hardware(&config)?;
        forget_hibernation(state, id)?;
        Ok(config)
    })?;
    if config.get("bios") == Some("ovmf") && config.get("efidisk0").is_none() {
        task.warn("no efidisk configured! Using temporary efivars disk.");
    }
    let has_old_keys =
        |disk: &str| is_on(option(disk, "pre-enrolled-keys")) && option(disk, "ms-cert") != Some("2023k");
    let checks_keys = task.cluster.release() >= Release::V9_2 && config.get("bios") == Some("ovmf");
    if checks_keys && config.get("efidisk0").is_some_and(has_old_keys) {
        task.warn(
            "EFI disk without 'ms-cert=2023k' option, suggesting that not all UEFI 2023\n\
             certificates from Microsoft are enrolled yet.",
        );
    }
    let wants_thread = indexed(&config.current, "scsi").iter().any(|(_, drive)| is_on(option(drive, "iothread")));
    if wants_thread && config.get("scsihw") != Some("virtio-scsi-single") {
        task.warn("iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring");
    }
    Ok(())
}

fn check_resources(state: &State, id: &Id, config: &Config) -> Result<()> {
    for (_, drive) in drives(&config.current).filter(|(key, _)| !is_key(key, "unused")) {
        let Some(storage) = drive.storage() else { continue };
        let content = state.storage.parse(&drive.volume)?.content;
        if !state.storage.usable(&id.node, storage)?.allows(content) {
            fail!("storage '{storage}' does not support content-type '{content}'");
        }
        if state.storage.find(&id.node, &drive.volume).is_none() {
            fail!("volume '{}' does not exist", drive.volume);
        }
    }
    indexed(&config.current, "net").into_iter().try_for_each(|(_, nic)| check_bridge_exists(state, &id.node, nic))
}

fn check_hardware(config: &Config) -> Result<()> {
    if config.max_cpus() > CORES {
        fail!("MAX {CORES} vcpus allowed per VM on this node");
    }
    if config.number("vcpus").is_some_and(|count| count > config.max_cpus()) {
        fail!("start failed: QEMU exited with code 1");
    }
    if has_feature(config.get("hotplug"), "memory") {
        if !config.flag("numa") {
            fail!("NUMA needs to be enabled for memory hotplug");
        }
        if memory(&config.current) < 1024 {
            fail!("minimum memory must be 1024MB");
        }
    }
    let has_pcie = indexed(&config.current, "hostpci").iter().any(|(_, device)| is_on(option(device, "pcie")));
    if has_pcie && !config.get("machine").is_some_and(machine::is_q35) {
        fail!("q35 machine model is not enabled");
    }
    Ok(())
}

fn forget_hibernation(state: &mut State, id: &Id) -> Result<()> {
    let mut config = id.load(state)?;
    let Some(saved) = config.current.remove("vmstate") else { return Ok(()) };
    config.current.remove("lock");
    state.storage.free(&id.node, &saved)?;
    id.save(state, config)
}
