//! Backing up one guest, and reading the configuration in a backup.

use std::collections::BTreeMap;

use crate::api::{Call, Perm, Router};
use crate::cluster::now;
use crate::guest::config::{family, is_on};
use crate::guest::drive::{Drive, drives};
use crate::guest::rights::check_space;
use crate::guest::{Config, GuestKind, Id};
use crate::schema::{BOOL, TEXT, formats, one_of, opt, req};
use crate::storage::{Blob, RETENTION, Volume};
use crate::task::{self, Task};
use crate::{ApiError, Result, State, fail};

/// What a backup holds.
#[derive(Clone, Debug)]
pub struct Archive {
    pub kind: GuestKind,
    pub config: Config,
    /// By key, the volumes that were included.
    pub volumes: BTreeMap<String, Volume>,
}

pub fn routes(router: &mut Router) {
    let params = [
        opt("vmid", formats::VMID),
        opt("storage", formats::STORAGE_ID),
        opt("compress", one_of(&["0", "1", "gzip", "lzo", "zstd"])),
        opt("mode", one_of(&["snapshot", "suspend", "stop"])),
        opt("notes-template", TEXT).max_length(1024).requires("storage"),
        opt("prune-backups", RETENTION),
        opt("remove", BOOL),
    ];
    router.post("/nodes/{node}/vzdump", Perm::User).params(&params).run(back_up);
    let extract = router.get("/nodes/{node}/vzdump/extractconfig", Perm::User).params(&[req("volume", TEXT)]);
    extract.run(|state, call| {
        let volid = call.params.text("volume");
        let owner = state.storage.parse(volid)?.owner.unwrap_or_default();
        state.access.check(&call.caller, &format!("/vms/{owner}"), &["VM.Backup"])?;
        Ok(find(state, call, None, volid)?.config.text())
    });
}

/// The backup of this id, if the caller may use it for the guest `vmid`.
pub fn find(state: &State, call: &Call, vmid: Option<u32>, volid: &str) -> Result<Archive> {
    state.storage.check_access(&state.access, &call.caller, vmid, volid)?;
    if state.storage.parse(volid)?.content != "backup" {
        fail!("unable to use volume {volid} - content type needs to be 'backup'");
    }
    let Some(file) = state.storage.find(&call.node, volid) else {
        fail!("no such file '{}'", state.storage.path(volid)?)
    };
    state
        .guests
        .archives
        .get(&file.content_id)
        .cloned()
        .ok_or_else(|| ApiError::failed("archive contains no configuration file"))
}

fn back_up(state: &mut State, call: &Call) -> Result<String> {
    let Some(vmid) = call.params.number("vmid") else { return Err(ApiError::param("vmid", "property is missing")) };
    let storage = call.params.get("storage").unwrap_or("local").to_owned();
    if call.params.get("prune-backups").is_some() {
        state.access.check(&call.caller, &format!("/storage/{storage}"), &["Datastore.Allocate"])?;
    }
    let id = state.guests.get(vmid).map(|guest| guest.id.clone());
    if id.as_ref().is_some_and(|id| id.node != call.node) {
        return Ok("OK".to_owned());
    }
    check_space(state, call, &storage)?;
    let own_call = call.clone();
    Ok(task::spawn(state, call, "vzdump", vmid, move |task| async move {
        task.cluster.with(|state| -> Result<()> {
            if !state.storage.usable(&task.node, &storage)?.allows("backup") {
                fail!("could not get storage information for '{storage}': can't use storage '{storage}' for backups - wrong content type");
            }
            state.access.check(&own_call.caller, &format!("/vms/{vmid}"), &["VM.Backup"])
        })?;
        let made = match id {
            Some(id) => make(&task, &own_call, &id, &storage).await,
            None => Err(ApiError::failed(format!("unable to find VM '{vmid}'"))),
        };
        made.map_err(|error| {
            task.log(format!("ERROR: Backup of VM {vmid} failed - {error}"));
            ApiError::failed("job errors")
        })
    }))
}

async fn make(task: &Task, call: &Call, id: &Id, storage: &str) -> Result<()> {
    let surplus = task.cluster.with(|state| -> Result<_> {
        let surplus = surplus(state, call, id, storage)?;
        id.load_unlocked(state)?;
        id.edit(state, |config| config.set("lock", "backup"))?;
        Ok(surplus)
    })?;
    let extension = match call.params.get("compress") {
        Some("zstd") => ".zst",
        Some("gzip") => ".gz",
        Some("1" | "lzo") => ".lzo",
        _ => "",
    };
    let (kind, time, format) = (id.kind.name(), stamp(now()), id.kind.pick("vma", "tar"));
    let volid = format!("{storage}:backup/vzdump-{kind}-{}-{time}.{format}{extension}", id.vmid);
    task.log(format!("INFO: creating vzdump archive '{}'", task.cluster.with(|state| state.storage.path(&volid))?));
    let worked = task.work().await;
    let state = &mut *task.cluster.state();
    id.remove_lock(state)?;
    worked?;
    let config =
        Config { snapshots: BTreeMap::new(), pending: BTreeMap::new(), deletes: BTreeMap::new(), ..id.load(state)? };
    let included = drives(&config.current).filter(|(key, drive)| is_included(&config, key, drive));
    let volume =
        |(key, drive): (&str, Drive)| Ok((key.to_owned(), state.storage.get(&id.node, &drive.volume)?.clone()));
    let volumes = included.map(volume).collect::<Result<_>>()?;
    state.storage.put_file(&id.node, &volid, Blob::new(config.text().as_bytes()))?;
    let file = state.storage.get(&id.node, &volid)?.content_id;
    state.guests.archives.insert(file, Archive { kind: id.kind, config, volumes });
    surplus.iter().try_for_each(|old| state.storage.free(&id.node, old))
}

/// The backups that this one displaces. The limit is the sum of all that the retention keeps.
fn surplus(state: &State, call: &Call, id: &Id, storage: &str) -> Result<Vec<String>> {
    let retention = call.params.get("prune-backups").unwrap_or(state.storage.config(storage)?.option("prune-backups"));
    let counts = retention.split(',').filter_map(|part| part.split_once('=')).filter(|(key, _)| *key != "keep-all");
    let limit: usize = counts.filter_map(|(_, count)| count.parse::<usize>().ok()).sum();
    let own =
        state.storage.list(&id.node, storage).filter(|file| file.content == "backup" && file.owner == Some(id.vmid));
    let mut own = Vec::from_iter(own.map(|file| file.volid.clone()));
    own.truncate(if limit == 0 { 0 } else { (own.len() + 1).saturating_sub(limit) });
    if !own.is_empty() && call.params.bool("remove") == Some(false) {
        fail!("There is a max backup limit of {limit} enforced by the target storage or the vzdump parameters.");
    }
    Ok(own)
}

fn is_included(config: &Config, key: &str, drive: &Drive) -> bool {
    match family(key) {
        _ if drive.is_cdrom() || drive.storage().is_none() => false,
        "rootfs" => true,
        "mp" => is_on(drive.get("backup")),
        "unused" | "vmstate" => false,
        "efidisk" => config.get("bios") == Some("ovmf"),
        _ => drive.get("backup").is_none_or(|flag| is_on(Some(flag))),
    }
}

fn stamp(seconds: u64) -> String {
    let time = tz::UtcDateTime::from_timespec(seconds.cast_signed(), 0);
    time.map_or_else(
        |_| seconds.to_string(),
        |time| {
            let (date, clock) =
                ((time.year(), time.month(), time.month_day()), (time.hour(), time.minute(), time.second()));
            format!("{}_{:02}_{:02}-{:02}_{:02}_{:02}", date.0, date.1, date.2, clock.0, clock.1, clock.2)
        },
    )
}
