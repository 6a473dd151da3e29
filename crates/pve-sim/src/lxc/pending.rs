//! Putting a container's staged changes in force. A new mount point gets its volume only then.

use std::collections::BTreeMap;

use super::mounts;
use super::schema::NIC;
use crate::guest::checks::check_bridge_exists;
use crate::guest::config::{family, is_key};
use crate::guest::drive::{Drive, is_drive, is_used_elsewhere};
use crate::guest::volumes::NewVolumes;
use crate::guest::{Config, Id};
use crate::schema::{parse_props, print_props};
use crate::{ApiError, Cluster, Result, State, Version};

const AT_ONCE: &[&str] = &[
    "cores",
    "cpulimit",
    "cpuunits",
    "description",
    "hookscript",
    "hostname",
    "lock",
    "memory",
    "net",
    "onboot",
    "protection",
    "startup",
    "swap",
    "tags",
    "unused",
];

/// Applies the `touched` keys, or all, and saves the result. A change that fails stays pending.
pub async fn apply(cluster: &Cluster, id: &Id, mut config: Config, touched: Option<&[&str]>) -> Result<()> {
    config.drop_idle_changes();
    let (is_running, mut errors) = (cluster.with(|state| id.is_running(state)), BTreeMap::new());
    for key in config.waiting_keys() {
        let is_added = matches!(family(&key), "mp" | "dev") && config.get(&key).is_none();
        let must_wait = is_running && !is_added && !AT_ONCE.contains(&family(&key));
        if must_wait || touched.is_some_and(|touched| !touched.contains(&key.as_str())) {
            continue;
        }
        if let Err(error) = commit(cluster, id, &mut config, &key).await {
            let action = if is_running { format!("hotplug {key}") } else { format!("apply pending change {key} ") };
            errors.insert(key, format!("unable to {action}: {error}"));
        }
    }
    cluster.with(|state| id.save(state, config))?;
    if errors.is_empty() { Ok(()) } else { Err(ApiError::params(errors)) }
}

async fn commit(cluster: &Cluster, id: &Id, config: &mut Config, key: &str) -> Result<()> {
    if let Some(value) = config.pending.get(key).cloned() {
        let value = if is_drive(key) {
            let mount = mounts::provide(cluster, &mut NewVolumes::new(cluster, id), id, Drive::parse(&value)).await?;
            mount.text_for(key)
        } else {
            cluster.with(|state| printed(state, key, &value))?
        };
        if is_key(key, "net") {
            cluster.with(
                |state| if id.is_running(state) { check_bridge_exists(state, &id.node, &value) } else { Ok(()) },
            )?;
        }
        config.stage(key, value);
    }
    cluster.with(|state| release_volume(state, id, config, key))?;
    config.commit(key);
    Ok(())
}

/// A mount point's old volume becomes unused, and an unused one is freed if it is the container's own.
fn release_volume(state: &mut State, id: &Id, config: &mut Config, key: &str) -> Result<()> {
    let old = config.get(key).filter(|_| is_drive(key)).map(Drive::parse);
    match old.filter(|old| old.storage().is_some()) {
        // A root volume that is replaced stays on its storage, and no key names it.
        Some(_) if key == "rootfs" => {}
        Some(old) if !is_key(key, "unused") => config.add_unused(&old.volume),
        Some(old) if old.is_owned_by(state, id.vmid) && !is_used_elsewhere(config, key, &old.volume) => {
            state.storage.free(&id.node, &old.volume)?;
        }
        _ => {}
    }
    Ok(())
}

/// A value as it is stored: a NIC gains its type, and a MAC if it has none.
pub fn printed(state: &State, key: &str, value: &str) -> Result<String> {
    if !is_key(key, "net") {
        return Ok(value.to_owned());
    }
    let mut nic = parse_props(NIC, value, Version::V9).map_err(ApiError::failed)?;
    nic.insert("type".to_owned(), "veth".to_owned());
    nic.entry("hwaddr".to_owned()).or_insert_with(|| state.datacenter.options.random_mac());
    Ok(print_props(NIC, &nic))
}
