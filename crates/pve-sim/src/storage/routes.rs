//! Reading storages, and listing, allocating and deleting their volumes.

use serde_json::{Value, json};

use super::{NewDisk, StorageConfig, StorageKind, Volume, split_volid};
use crate::api::{Call, Perm, Router};
use crate::guest::GuestKind;
use crate::schema::{BOOL, Kind, Param, TEXT, formats, int, one_of, opt, parse_size, req};
use crate::section::{digest, with};
use crate::{ApiError, Release, Result, State, fail, task};

const READ: &[&str] = &["Datastore.Audit", "Datastore.AllocateSpace"];
const STATUS_FILTERS: &[Param] = &[
    opt("content", Kind::List(content_type)),
    opt("enabled", BOOL),
    opt("format", BOOL),
    opt("storage", formats::STORAGE_ID),
    opt("target", formats::NODE),
];
const CONTENT_FILTERS: &[Param] = &[opt("content", Kind::Format(content_type)), opt("vmid", formats::VMID)];
const ALLOCATE: &[Param] = &[
    req("filename", TEXT),
    req("size", Kind::Pattern(r"\d+[MG]?")),
    req("vmid", formats::VMID),
    opt("format", one_of(&["raw", "qcow2", "subvol", "vmdk"])),
];

pub fn routes(router: &mut Router) {
    let read = Perm::Any("/storage/{storage}", READ);
    router.get("/storage", Perm::User).params(&[opt("type", TEXT)]).run(list_configs);
    router
        .get("/storage/{storage}", Perm::All("/storage/{storage}", &["Datastore.Allocate"]))
        .run(|state, call| Ok(describe_config(state, state.storage.config(call.params.text("storage"))?)));
    router.get("/nodes/{node}/storage", Perm::User).params(STATUS_FILTERS).run(list_status);
    router.get("/nodes/{node}/storage/{storage}/status", read).run(|state, call| {
        Ok(status(state, &call.node, state.storage.usable(&call.node, call.params.text("storage"))?))
    });
    router.get("/nodes/{node}/storage/{storage}/content", read).params(CONTENT_FILTERS).run(list_volumes);
    router
        .post("/nodes/{node}/storage/{storage}/content", Perm::All("/storage/{storage}", &["Datastore.AllocateSpace"]))
        .params(ALLOCATE)
        .run_async(allocate);
    router.get("/nodes/{node}/storage/{storage}/content/{volume*}", Perm::User).run(read_volume);
    router
        .delete("/nodes/{node}/storage/{storage}/content/{volume*}", Perm::User)
        .params(&[opt("delay", int(1, 30))])
        .run_async(delete_volume);
}

pub(super) fn content_type(text: &str) -> Result<(), String> {
    formats::ensure(super::config::ALL_CONTENT.contains(&text), format!("invalid content type '{text}'"))
}

fn join<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    items.into_iter().map(String::as_str).collect::<Vec<_>>().join(",")
}

fn visible<'a>(state: &'a State, call: &'a Call) -> impl Iterator<Item = &'a StorageConfig> {
    let readable = |config: &&StorageConfig| {
        state.access.check_any(&call.caller, &format!("/storage/{}", config.id), READ).is_ok()
    };
    state.storage.configs.values().filter(readable)
}

fn describe_config(state: &State, config: &StorageConfig) -> Value {
    with(&config.section(), [("storage", json!(config.id)), ("digest", json!(digest(&state.storage.configs)))])
}

fn list_configs(state: &mut State, call: &Call) -> Result<Value> {
    let wanted = |config: &&StorageConfig| call.params.get("type").is_none_or(|kind| kind == config.type_name());
    Ok(visible(state, call).filter(wanted).map(|config| describe_config(state, config)).collect())
}

fn status(state: &State, node: &str, config: &StorageConfig) -> Value {
    let active = state.storage.usable(node, &config.id).is_ok();
    let total = if active { config.capacity } else { 0 };
    let used = state.storage.used(node, &config.id);
    json!({
        "type": config.type_name(), "content": join(&config.content), "shared": u8::from(config.shared),
        "enabled": u8::from(active), "active": u8::from(active),
        "total": total, "used": used, "avail": total.saturating_sub(used),
    })
}

fn list_status(state: &mut State, call: &Call) -> Result<Value> {
    let (params, contents) = (&call.params, call.params.list("content"));
    let wanted = |config: &&StorageConfig| {
        params.get("storage").is_none_or(|id| id == config.id)
            && (contents.is_empty() || contents.iter().any(|content| config.allows(content)))
            && (!params.flag("enabled") || state.storage.usable(&call.node, &config.id).is_ok())
            && params.get("target").is_none_or(|target| target == call.node || (config.shared && config.is_on(target)))
    };
    let describe = |config: &StorageConfig| {
        let mut row = status(state, &call.node, config);
        row["storage"] = json!(config.id);
        if let (Some(used), Some(total @ 1..)) = (row["used"].as_u64(), row["total"].as_u64()) {
            row["used_fraction"] = json!(used as f64 / total as f64);
        }
        if params.flag("format") {
            row["formats"] = json!({"default": config.default_format(), "supported": config.formats()});
        }
        row
    };
    Ok(visible(state, call).filter(wanted).map(describe).collect())
}

fn list_volumes(state: &mut State, call: &Call) -> Result<Value> {
    let config = state.storage.usable(&call.node, call.params.text("storage"))?;
    // A disk is listed by what its vmid is now, whatever it was made for.
    let content_of = |volume: &Volume| match volume.owner.and_then(|vmid| state.guests.get(vmid)) {
        _ if !volume.is_disk() => volume.content,
        Some(guest) if guest.id.kind == GuestKind::Lxc => "rootdir",
        _ => "images",
    };
    let wanted = |volume: &&Volume| {
        config.allows(content_of(volume))
            && (volume.is_disk() || volume.written.elapsed() >= state.settings.listing_lag)
            && call.params.get("content").is_none_or(|content| content == content_of(volume))
            && (matches!(volume.content, "snippets" | "import")
                || call.params.number("vmid").is_none_or(|vmid| volume.owner == Some(vmid)))
            && state.storage.check_access(&state.access, &call.caller, None, &volume.volid).is_ok()
    };
    let describe = |volume: &Volume| {
        let mut row = json!({"volid": crate::stored::read_as_bytes(&volume.volid), "content": content_of(volume), "format": volume.format, "size": volume.size});
        match config.kind {
            StorageKind::Lvm | StorageKind::LvmThin => row["ctime"] = volume.ctime.to_string().into(),
            StorageKind::ZfsPool | StorageKind::Rbd => {}
            _ => row["ctime"] = volume.ctime.into(),
        }
        if let Some(owner) = volume.owner {
            row["vmid"] = owner.into();
        }
        if volume.is_disk() && config.kind.holds_files() {
            (row["parent"], row["used"]) = (Value::Null, volume.used().into());
        }
        // The size inside a qcow2 image on LVM is known only while its volume is active.
        let is_active = volume.owner.and_then(|vmid| state.guests.get(vmid)).is_some_and(|guest| guest.run.is_some());
        if config.kind == StorageKind::Lvm && volume.format == "qcow2" && !is_active && state.release() >= Release::V9_2
        {
            row["approximate-size"] = row.as_object_mut().and_then(|row| row.remove("size")).into();
        }
        if let Some(base) = state.storage.parse(&volume.volid).ok().and_then(|name| name.base) {
            row["parent"] =
                if config.kind.holds_files() { format!("../{base}") } else { format!("{base}@__base__") }.into();
        }
        row
    };
    Ok(state.storage.list(&call.node, &config.id).filter(wanted).map(describe).collect())
}

async fn allocate(call: Call) -> Result<String> {
    let (storage, name, size) = (call.params.text("storage"), call.params.text("filename"), call.params.text("size"));
    let size = parse_size(&if size.ends_with(['M', 'G']) { size.to_owned() } else { format!("{size}K") });
    let extension = name.rsplit_once('.').map(|(_, end)| end).filter(|end| ["raw", "qcow2", "vmdk"].contains(end));
    if let (Some(extension), Some(format)) = (extension, call.params.get("format"))
        && extension != format
    {
        return Err(ApiError::param("format", format!("different storage formats ({format} != {extension})")));
    }
    let disk = NewDisk {
        storage,
        owner: call.params.number("vmid").unwrap_or_default(),
        size: size.unwrap_or_default(),
        format: extension.or(call.params.get("format")),
        name: Some(name).filter(|name| !name.is_empty()),
    };
    let _lock = call.cluster.lock_storage(&call.node, storage).await?;
    call.cluster.with(|state| state.storage.alloc(&call.node, disk))
}

/// The path may name a volume with or without its storage.
fn volid_of(call: &Call) -> Result<String> {
    let (storage, volume) = (call.params.text("storage"), call.params.text("volume"));
    match split_volid(volume) {
        Ok((named, _)) if named == storage => Ok(volume.to_owned()),
        Ok((named, _)) => Err(ApiError::param("volume", format!("storage ID mismatch ({named} != {storage})"))),
        Err(_) => Ok(format!("{storage}:{volume}")),
    }
}

fn read_volume(state: &mut State, call: &Call) -> Result<Value> {
    let volid = volid_of(call)?;
    state.storage.check_access(&state.access, &call.caller, None, &volid)?;
    let (config, path) = (state.storage.usable(&call.node, call.params.text("storage"))?, state.storage.path(&volid)?);
    let Some(volume) = state.storage.find(&call.node, &volid) else {
        match config.kind {
            StorageKind::Lvm | StorageKind::LvmThin => {
                fail!("can't get size of '{path}': Failed to find logical volume")
            }
            StorageKind::ZfsPool => {
                fail!("zfs error: cannot open '{}': dataset does not exist", path.trim_start_matches("/dev/zvol/"))
            }
            _ => fail!("volume_size_info on '{volid}' failed - no format"),
        }
    };
    let (format, size) = match volume.content {
        "images" | "rootdir" | "import" => (volume.format.as_str(), volume.virtual_size()),
        _ => ("raw", volume.size.next_multiple_of(512)),
    };
    if size == 0 && format != "subvol" {
        fail!("volume '{volid}' has size zero");
    }
    Ok(json!({"path": path, "format": format, "size": size, "used": volume.used()}))
}

async fn delete_volume(call: Call) -> Result<Option<String>> {
    let (volid, storage) = (volid_of(&call)?, call.params.text("storage").to_owned());
    let upid = call.cluster.with(|state| {
        let name = state.storage.parse(&volid)?;
        if name.content == "backup" && name.owner.is_some() {
            state.storage.check_access(&state.access, &call.caller, None, &volid)?;
        } else {
            state.access.check(&call.caller, &format!("/storage/{storage}"), &["Datastore.Allocate"])?;
        }
        let id = name.owner.map_or(storage.clone(), |owner| format!("{owner}@{storage}"));
        Ok::<_, ApiError>(task::spawn(state, &call, "imgdel", id, |task| async move {
            let _lock = task.cluster.lock_storage(&task.node, &storage).await?;
            task.work().await?;
            task.cluster.with(|state| state.storage.free(&task.node, &volid))?;
            task.log(format!("Removed volume '{volid}'"));
            Ok(())
        }))
    })?;
    call.cluster.upid_unless_done(upid, call.params.number("delay")).await
}
