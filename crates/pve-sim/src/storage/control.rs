//! Shaping storages, and looking into their files, from outside the API.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::routes::content_type;
use super::{Blob, StorageConfig, StorageKind, Volume};
use crate::api::{Control, Router};
use crate::schema::formats;
use crate::{ApiError, Result, State};

pub fn routes(router: &mut Router) {
    router.control("PUT", "/_sim/storages/{storage}", put_storage);
    router.control("GET", "/_sim/nodes/{node}/volumes", |state, request| {
        let node = &state.nodes.get(request.params.text("node"))?.name;
        let volumes = state.storage.configs.keys().flat_map(|storage| state.storage.list(node, storage));
        Ok(volumes.map(|volume| volume.volid.as_str()).collect())
    });
    router.control("GET", "/_sim/nodes/{node}/volumes/{volid*}", |state, request| {
        state.storage.get(request.params.text("node"), request.params.text("volid")).map(describe)
    });
    router.control("PUT", "/_sim/nodes/{node}/volumes/{volid*}", put_file);
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StorageChange {
    #[serde(rename = "type")]
    kind: Option<StorageKind>,
    content: Option<BTreeSet<String>>,
    nodes: Option<BTreeSet<String>>,
    shared: Option<bool>,
    disabled: Option<bool>,
    capacity: Option<u64>,
}

fn put_storage(state: &mut State, request: &Control) -> Result<Value> {
    let (id, change): (_, StorageChange) = (request.params.text("storage"), request.parse()?);
    let invalid = |problem: String| ApiError::new(400, problem);
    formats::storage_id(id).map_err(invalid)?;
    change.content.iter().flatten().try_for_each(|content| content_type(content)).map_err(invalid)?;
    let old = match (state.storage.configs.get(id), change.kind) {
        (Some(old), kind) if kind.is_none_or(|kind| kind == old.kind) => old.clone(),
        (None, Some(kind)) => StorageConfig::new(id, kind),
        _ => return Err(invalid("a new storage needs a 'type', and an existing one keeps its own".to_owned())),
    };
    let config = StorageConfig {
        content: change.content.unwrap_or(old.content),
        nodes: change.nodes.unwrap_or(old.nodes),
        shared: change.shared.unwrap_or(old.shared),
        disabled: change.disabled.unwrap_or(old.disabled),
        capacity: change.capacity.unwrap_or(old.capacity),
        ..old
    };
    state.storage.configs.insert(id.to_owned(), config);
    Ok(Value::Null)
}

fn describe(volume: &Volume) -> Value {
    let bytes = volume.data.as_ref().and_then(Blob::bytes).filter(|_| !volume.is_disk());
    json!({
        "volid": volume.volid, "format": volume.format, "size": volume.size, "content_id": volume.content_id,
    "disk_id": volume.disk_id,
    "parent": volume.parent,
        "mode": format!("{:04o}", volume.mode),
        "sha256": volume.data.as_ref().and_then(|data| data.checksum("sha256")),
        "content": bytes.and_then(|bytes| str::from_utf8(bytes).ok()),
        "base64": bytes.map(|bytes| BASE64_STANDARD.encode(bytes)),
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewFile {
    content: Option<String>,
    size: Option<u64>,
    virtual_size: Option<u64>,
}

fn put_file(state: &mut State, request: &Control) -> Result<Value> {
    let (volid, file): (_, NewFile) = (request.params.text("volid"), request.parse()?);
    let data = match file.content {
        Some(content) => Blob::new(content.as_bytes()),
        None => Blob::made_up(volid, volid, file.size.unwrap_or(64 << 10), file.virtual_size),
    };
    let node = &state.nodes.get(request.params.text("node"))?.name;
    state.storage.put_file(node, volid, data).map(|()| Value::Null)
}
