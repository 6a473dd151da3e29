//! Giving a drive its volume: a new one, an imported one, or one that exists.

use crate::guest::config::Section;
use crate::guest::drive::{Drive, drives};
use crate::guest::volumes::{NewVolumes, alloc_cloud_init};
use crate::guest::{Config, Id};
use crate::storage::NewDisk;
use crate::{ApiError, Cluster, Release, Result, State, fail};

const TPM_SIZE: u64 = 4 << 20;

/// The value to store for the drive `key`, whose volume then exists.
pub async fn provide(
    cluster: &Cluster,
    volumes: &mut NewVolumes,
    (id, config): (&Id, &Config),
    key: &str,
    text: &str,
) -> Result<String> {
    let mut drive = Drive::parse(text);
    if drive.is_cloud_init() {
        check_single_cloud_init(&config.current, key)?;
        check_single_cloud_init(&config.pending, key)?;
    }
    let Some(storage) = drive.storage().filter(|_| drive.is_to_be_made()).map(str::to_owned) else {
        return cluster.with(|state| existing(state, id, key, drive));
    };
    let format = drive.options.remove("format");
    if let Some(source) = drive.options.remove("import-from") {
        let imported = async {
            let volume = cluster.with(|state| import_source(state, id, &source))?;
            volumes.copy(&Drive { volume, ..drive }, Some(&storage), format.as_deref()).await
        };
        let imported = imported.await.map_err(|error| error.prefixed(&format!("cannot import from '{source}' - ")));
        return Ok(imported?.to_string());
    }
    let is_template = config.flag("template");
    let allocate = |state: &mut State| {
        allocate(state, id, key, &mut drive, (&storage, format.as_deref()))?;
        if is_template && !drive.is_cdrom() {
            drive.volume = state.storage.make_base(&id.node, &drive.volume)?;
        }
        Ok(drive.volume.clone())
    };
    volumes.make(&storage, allocate).await?;
    Ok(drive.to_string())
}

fn check_single_cloud_init(section: &Section, key: &str) -> Result<()> {
    match drives(section).find(|(other, drive)| *other != key && drive.is_cloud_init()) {
        Some((other, _)) => fail!("{key} - cloud-init drive is already attached at '{other}'"),
        None => Ok(()),
    }
}

fn allocate(
    state: &mut State,
    id: &Id,
    key: &str,
    drive: &mut Drive,
    (storage, format): (&str, Option<&str>),
) -> Result<()> {
    if drive.is_cloud_init() {
        let default = if state.storage.config(storage)?.kind.holds_files() { "qcow2" } else { "raw" };
        drive.volume = alloc_cloud_init(state, id, storage, format.unwrap_or(default))?;
        drive.set("media", "cdrom");
        return Ok(());
    }
    let is_large_efi = drive.get("efitype") == Some("4m");
    let size = match key {
        "efidisk0" if is_large_efi => 528 << 10,
        "efidisk0" => 128 << 10,
        "tpmstate0" => TPM_SIZE,
        _ => drive.requested_size().unwrap_or_default() / 1024 * 1024,
    };
    let default = if key == "tpmstate0" { "raw" } else { state.storage.config(storage)?.default_format() };
    let format = format.or(Some(default));
    drive.volume = state.storage.alloc(&id.node, NewDisk { storage, owner: id.vmid, size, format, name: None })?;
    drive.set_size(if key == "efidisk0" { state.storage.get(&id.node, &drive.volume)?.size } else { size });
    if is_large_efi && drive.get("pre-enrolled-keys") == Some("1") {
        drive.set("ms-cert", if state.release() == Release::V9_1 { "2023w" } else { "2023k" });
    }
    Ok(())
}

/// The volume that an import reads, which may be named by its path.
pub fn import_source(state: &State, id: &Id, source: &str) -> Result<String> {
    let volid = if source.starts_with('/') { state.storage.volid_at(&id.node, source) } else { Some(source.into()) };
    let volid = volid.ok_or_else(|| ApiError::failed(format!("could not get file size of {source}")))?;
    let owner = state.storage.get(&id.node, &volid)?.owner.and_then(|owner| state.guests.get(owner));
    match owner {
        Some(owner) if owner.id.node != id.node => fail!("owner VM {} not on local node", owner.id.vmid),
        _ => Ok(volid),
    }
}

fn existing(state: &State, id: &Id, key: &str, mut drive: Drive) -> Result<String> {
    if matches!(drive.volume.as_str(), "none" | "cdrom") {
        drive.options.remove("size");
    } else if drive.storage().is_some() {
        let is_file = state.storage.usable(&id.node, drive.storage().unwrap_or_default())?.kind.holds_files();
        if is_file && state.storage.find(&id.node, &drive.volume).is_none() {
            fail!("volume '{}' does not exist", drive.volume);
        }
        let volume = state.storage.get(&id.node, &drive.volume)?;
        if let Some(format) = drive.get("format").filter(|format| *format != volume.format) {
            let (volid, real) = (&volume.volid, &volume.format);
            fail!("drive '{key}' - volume '{volid}' - 'format={format}' option different from storage format '{real}'");
        }
        drive.set_size(volume.size);
    }
    Ok(drive.text_for(key))
}
