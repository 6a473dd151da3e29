//! The frame of a create or a clone, which is the same for both kinds of guest.

use super::power::start_unawaited;
use crate::api::Call;
use crate::guest::config::Section;
use crate::guest::{Config, Id};
use crate::schema::{BOOL, Param, TEXT, formats, number_from, opt, req};
use crate::task::Task;
use crate::{Result, State, Version};

pub const BANDWIDTH: Param = opt("bwlimit", number_from(0.0));
pub const CREATE: &[Param] = &[
    req("vmid", formats::VMID),
    BANDWIDTH,
    opt("force", BOOL),
    opt("ha-managed", BOOL).since(Version::V9),
    opt("pool", formats::POOL_ID),
    opt("start", BOOL),
    opt("storage", formats::STORAGE_ID),
    opt("unique", BOOL),
];
pub const CLONE: &[Param] = &[
    req("newid", formats::VMID),
    BANDWIDTH,
    opt("description", TEXT),
    opt("full", BOOL),
    opt("pool", formats::POOL_ID),
    opt("snapname", formats::CONFIG_ID).max_length(40),
    opt("storage", formats::STORAGE_ID),
    opt("target", formats::NODE),
];

/// Reserves the ID, then runs `build` in a task. If that fails, the ID is free again.
pub fn spawn_creation<F>(
    state: &mut State,
    call: &Call,
    id: Id,
    build: impl FnOnce(Task, Id) -> F + Send + 'static,
) -> Result<String>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let prefix = format!("unable to create {id} - ");
    id.create(state, Config::locked("create")).map_err(|error| error.prefixed(&prefix))?;
    let kind = id.kind.task("create");
    Ok(id.spawn_locked(state, call, &kind, |task, call, id| async move {
        if let Err(error) = build(task.clone(), id.clone()).await {
            task.cluster.with(|state| id.remove(state));
            return Err(error.prefixed(&prefix));
        }
        join_pool(&call, &id).await?;
        let state = &mut *task.cluster.state();
        if call.params.flag("ha-managed") {
            let wanted = if call.params.flag("start") { "started" } else { "stopped" };
            crate::ha::enrol(state, &id, [("state".to_owned(), wanted.into())].into_iter().collect())?;
        }
        if call.params.flag("start") {
            start_unawaited(state, &call, id);
        }
        Ok(())
    }))
}

pub async fn join_pool(call: &Call, id: &Id) -> Result<()> {
    let Some(pool) = call.params.get("pool") else { return Ok(()) };
    let _users = call.cluster.lock_cluster(crate::access::LOCK).await?;
    call.cluster.with(|state| state.access.add_to_pool(pool, id.vmid));
    Ok(())
}

/// Whether a clone copies its disks, after the checks that go with that.
pub fn is_full_clone(call: &Call, source: &Config) -> Result<bool> {
    let is_full = call.params.bool("full").unwrap_or(!source.flag("template"));
    match ["storage", "format"].into_iter().find(|name| call.params.get(name).is_some()) {
        Some(name) if !is_full => crate::fail!("parameter '{name}' not allowed for linked clones"),
        _ => Ok(is_full),
    }
}

/// The keys that a clone takes over.
pub fn inherited_keys(call: &Call, source: &Config) -> Result<Section> {
    let mut keys = source.section(call.params.get("snapname"))?.clone();
    let dropped = ["unused", "template", "parent", "snaptime", "vmstate", "lock"];
    keys.retain(|key, _| !dropped.contains(&crate::guest::config::family(key)));
    let description = call.params.get("description").filter(|text| !text.is_empty());
    keys.extend(description.map(|text| ("description".to_owned(), text.to_owned())));
    Ok(keys)
}

/// Stores a clone's configuration, and puts the clone on its node and in its pool.
pub async fn finish_clone(call: &Call, clone: &Id, config: Config) -> Result<()> {
    call.cluster.with(|state| -> Result<()> {
        clone.save(state, config)?;
        state.firewall.copy_guest(call.params.number("vmid").unwrap_or_default(), clone.vmid);
        let guest = clone.get_mut(state)?;
        guest.made_with.insert("source", call.params.text("vmid").to_owned());
        if let Some(target) = call.params.get("target").filter(|target| *target != "localhost") {
            guest.id.node = target.to_owned();
        }
        Ok(())
    })?;
    join_pool(call, clone).await
}
