//! Cloning a container. The source has a `lock` key meanwhile, so its clones can't overlap.

use super::{mounts, pending};
use crate::api::{Call, Router};
use crate::guest::checks::clone_target;
use crate::guest::config::{indexed, key_index};
use crate::guest::drive::drives;
use crate::guest::operations::creation::{self, finish_clone, inherited_keys, is_full_clone};
use crate::guest::rights::{CLONE, check_bridge_use, check_space};
use crate::guest::volumes::NewVolumes;
use crate::guest::{Config, GuestKind, Id, on};
use crate::schema::{formats, opt};
use crate::task::{self, Task};
use crate::{Result, State, fail};

pub fn routes(router: &mut Router) {
    let route = router.post("/nodes/{node}/lxc/{vmid}/clone", CLONE).params(creation::CLONE);
    route.params(&[opt("hostname", formats::DNS_NAME)]).run(on(GuestKind::Lxc, clone));
}

fn clone(state: &mut State, call: &Call, source: Id) -> Result<String> {
    let new = source.sibling(call.params.number("newid").unwrap_or_default());
    let target = clone_target(state, call, &source)?;
    let old = source.load_unlocked(state)?;
    let (current, is_full) = (inherited_keys(call, &old)?, is_full_clone(call, &old)?);
    let config = Config { current, raw: old.raw, ..Config::default() };
    if is_full && source.is_running(state) && call.params.get("snapname").is_none() {
        fail!("Full clone of a running container is only possible from a snapshot");
    }
    check_mounts(state, call, &config, is_full, target)?;
    indexed(&config.current, "net").into_iter().try_for_each(|(_, nic)| check_bridge_use(state, call, nic))?;
    new.create(state, Config::locked("create"))?;
    source.edit(state, |config| config.set("lock", "disk"))?;
    let own_call = call.clone();
    Ok(task::spawn(state, call, "vzclone", source.vmid, move |task| async move {
        let mut volumes = NewVolumes::new(&task.cluster, &new);
        let outcome = fill(&task, &own_call, &mut volumes, &new, config, is_full).await;
        let outcome = volumes.keep_if_ok(outcome);
        let state = &mut *task.cluster.state();
        if outcome.is_err() {
            new.remove(state);
        }
        source.remove_lock(state).and(outcome.map_err(|error| error.prefixed("clone failed: ")))
    }))
}

fn check_mounts(state: &State, call: &Call, config: &Config, is_full: bool, target: Option<&str>) -> Result<()> {
    for (key, mount) in drives(&config.current) {
        let Some(own) = mount.storage() else {
            fail!("unable to clone mountpoint '{key}' (type {})", mounts::host_type(&mount));
        };
        let storage = state.storage.config(call.params.get("storage").unwrap_or(own))?;
        check_space(state, call, &storage.id)?;
        if !is_full && (storage.kind.holds_files() || !state.storage.can_link(&mount.volume)) {
            fail!("Linked clone feature for '{}' is not available", mount.volume);
        }
        if let Some(target) = target.filter(|_| !storage.shared) {
            fail!("can't clone CT to node '{target}' (CT uses local storage)");
        }
    }
    Ok(())
}

async fn fill(
    task: &Task,
    call: &Call,
    volumes: &mut NewVolumes,
    new: &Id,
    mut config: Config,
    is_full: bool,
) -> Result<()> {
    task.work().await?;
    let keys = config.current.clone();
    let mut all: Vec<_> = drives(&keys).collect();
    all.sort_by_key(|(key, _)| key_index(key, "mp"));
    for (key, mount) in all {
        let copy = if is_full {
            volumes.copy(&mount, call.params.get("storage"), None).await
        } else {
            volumes.link(&mount).await
        };
        config.set(key, copy?.to_string());
    }
    call.cluster.with(|state| renew_macs(state, &mut config))?;
    if let Some(hostname) = call.params.get("hostname") {
        config.set("hostname", hostname);
    }
    finish_clone(call, new, config).await
}

pub fn renew_macs(state: &State, config: &mut Config) -> Result<()> {
    for (index, nic) in indexed(&config.current.clone(), "net") {
        let (key, parts) = (format!("net{index}"), nic.split(',').filter(|part| !part.starts_with("hwaddr=")));
        config.set(&key, pending::printed(state, &key, &Vec::from_iter(parts).join(","))?);
    }
    Ok(())
}
