//! The `qm` command.

use serde_json::{Map, Value};

use super::disks::import_source;
use crate::guest::checks::check_content;
use crate::guest::drive::{Drive, drives};
use crate::guest::volumes::NewVolumes;
use crate::guest::{GuestKind, Id};
use crate::task::pause;
use crate::{Cluster, Result, fail};

/// Runs on whichever of `nodes` has the VM. `None` if the command is not known.
pub async fn run(
    cluster: &Cluster,
    nodes: &[String],
    operands: &[&str],
    mut options: Map<String, Value>,
) -> Option<Result<String>> {
    let operands = operands.strip_prefix(&["disk"]).unwrap_or(operands);
    let (&[action, vmid], rest) = operands.split_first_chunk()?;
    let vmid = vmid.parse().ok()?;
    let own_node = cluster.with(|state| state.guests.get(vmid).map(|guest| guest.id.node.clone()));
    let node = own_node.filter(|node| nodes.contains(node)).or_else(|| nodes.first().cloned())?;
    let (path, id) = (format!("/nodes/{node}/qemu/{vmid}"), Id { kind: GuestKind::Qemu, node, vmid });
    let put = async |route, params: Map<_, _>| cluster.call("PUT", &format!("{path}/{route}"), &params.into()).await;
    Some(match (action, rest) {
        ("import" | "importdisk", [source, storage]) => {
            import(cluster, &id, source, storage, options.get("format").and_then(Value::as_str)).await
        }
        ("set", []) => put("config", options).await.map(|_| format!("update VM {vmid}\n")),
        ("resize", [disk, size]) => {
            options.extend([("disk".to_owned(), Value::from(*disk)), ("size".to_owned(), Value::from(*size))]);
            put("resize", options).await.map(|_| String::new())
        }
        ("config", []) => cluster
            .with(|state| id.load(state))
            .map(|config| config.with_pending().iter().flat_map(|(key, value)| [key, ": ", value, "\n"]).collect()),
        _ => return None,
    })
}

async fn import(cluster: &Cluster, id: &Id, source: &str, storage: &str, format: Option<&str>) -> Result<String> {
    let (found, duration) = cluster.with(|state| -> Result<_> {
        id.load_unlocked(state)?;
        check_content(state, id, storage)?;
        Ok((import_source(state, id, source).ok(), state.settings.task_duration("importdisk")))
    })?;
    let Some(volume) = found.filter(|_| source.starts_with('/')) else {
        fail!("{source}: non-existent or non-regular file");
    };
    let mut volumes = NewVolumes::new(cluster, id);
    let disk = volumes.copy(&Drive { volume, ..Drive::default() }, Some(storage), format.or(Some("raw"))).await?;
    pause(duration).await;
    let listed = id.lock(cluster).await.and_then(|_lock| {
        let state = &mut *cluster.state();
        id.edit(state, |config| config.add_unused(&disk.volume))?;
        let key = drives(&id.get(state)?.config.current).find(|(_, drive)| drive.volume == disk.volume);
        Ok(format!("{}: successfully imported disk '{}'\n", key.unwrap_or_default().0, disk.volume))
    });
    volumes.keep_if_ok(listed)
}
